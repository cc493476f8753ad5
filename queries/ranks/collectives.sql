-- How much of each collective, send or receive was waiting for other ranks, and how much was transfer?
-- The nth collective of a name, group and step is the same one on every rank, if all ran equally many. It
-- ends on all ranks together, so the last to arrive has the shortest kernel, and that is the transfer time.
-- Likewise, the nth send to a rank belongs to that rank's nth receive from the sender.
-- A rank can leave a broadcast, reduce, gather, scatter or small send before another arrives. It then waited only
-- for those that it met there, which is told by the clocks.
-- Collectives of an unknown group are not matched if their ends lie apart by more than the hosts' clocks can
-- explain, as those of independent subgroups do.
-- grain: trace_id, event_id
-- check: wait_ns + transfer_ns = duration_ns
-- order: step, start_ns
-- storage: temporary
-- show: rank, step, collective, duration_ns, wait_ns, bytes, bus_gb_per_s
-- empty without: _kernels WHERE class = 'communication'
-- keywords: bandwidth, NCCL, RCCL, allreduce, all_reduce, communication
WITH numbered AS (
  SELECT *, row_number() OVER (own ORDER BY start_ns + if(lacks_peer, duration_ns, 0), event_id) AS ordinal,
    count(*) OVER own AS own_count
  FROM _communication_kernels
  WINDOW own AS (PARTITION BY run, trace_id, member, process_group, channel, step)
),
compared AS (
  SELECT *, count(*) OVER same AS members,
    can_match AND members BETWEEN 2 AND if(is_pairwise, 2, coalesce(min(group_size) OVER same, members))
      AND members = count(DISTINCT member) OVER same
      AND min(own_count) OVER alike = max(own_count) OVER alike
      AND (direction IS NULL OR coalesce(min(bytes) OVER same = max(bytes) OVER same, true)) AS is_counted_alike,
    ends_at - min(ends_at) OVER same AS lag_ns,
    max(ends_at) OVER same - min(ends_at) OVER same AS ends_apart_ns,
    max(step_at) OVER same - min(step_at) OVER same AS steps_apart_ns,
    greatest(max(duration_ns) OVER same // 4, 200_000) AS slack_ns,
    -- NCCL's buffer holds 4 MiB. If either side took much longer than the other, it did wait.
    is_pairwise AND NOT lacks_peer AND coalesce(bytes <= 4_194_304, true)
      AND max(duration_ns) OVER same <= 2 * min(duration_ns) OVER same + 50_000
      AND max(ends_at) FILTER (direction = 'send') OVER same
        <= min(ends_at - duration_ns) FILTER (direction = 'recv') OVER same AS is_buffered
  FROM numbered
  WINDOW alike AS (PARTITION BY run, process_group, channel, step, can_match),
    same AS (PARTITION BY run, process_group, channel, step, can_match, ordinal)
),
clocked AS (
  -- A clock that is off shifts a rank's steps too, and all its collectives alike.
  SELECT *,
    median(lag_ns::DOUBLE) FILTER (is_counted_alike AND NOT is_rooted AND NOT is_pairwise)
      OVER (PARTITION BY run, member, process_group) AS clock_ns,
    (lag_ns - coalesce(clock_ns, 0))::DOUBLE AS left_ns,
    coalesce(steps_apart_ns >= ends_apart_ns // 2, true) AS may_be_clock,
    CASE
      WHEN is_pairwise OR ends_apart_ns <= slack_ns THEN true
      WHEN is_rooted THEN (process_group IS NOT NULL OR group_size IS NOT NULL) AND (clock_ns IS NOT NULL OR NOT may_be_clock)
      ELSE process_group IS NOT NULL OR group_size IS NOT NULL OR (may_be_clock AND abs(left_ns) <= slack_ns)
    END AS may_be_same
  FROM compared
),
arrivals AS (
  SELECT *, coalesce(is_counted_alike AND bool_and(may_be_same) OVER same, false) AS is_matched,
    list(left_ns - duration_ns) FILTER (is_rooted) OVER same AS arrivals_ns
  FROM clocked
  WINDOW same AS (PARTITION BY run, process_group, channel, step, can_match, ordinal)
),
met AS (
  -- Ranks met if equally many had arrived when they left. Clocks are trusted to 50 µs.
  SELECT *, dense_rank() OVER (PARTITION BY run ORDER BY step, process_group, channel, can_match, ordinal,
      CASE
        WHEN is_rooted THEN len([arrival_ns FOR arrival_ns IN arrivals_ns IF arrival_ns <= left_ns + 50_000])
        WHEN is_buffered THEN if(direction = 'send', 1, 2)
      END) AS meeting
  FROM arrivals
),
matched AS (
  SELECT *, if(is_matched, min(duration_ns) OVER together, NULL) AS transfer_ns,
    row_number() OVER (together ORDER BY duration_ns, member) = 1 AS is_shortest,
    sum(duration_ns) OVER together - count(*) OVER together * transfer_ns AS all_wait_ns,
    coalesce(group_size, if(is_matched AND NOT is_pairwise AND members = world_size, world_size, NULL)) AS ranks
  FROM met
  WINDOW together AS (PARTITION BY run, meeting)
)
SELECT
  run,
  trace_id,
  event_id,
  rank,
  step,
  kind AS collective, -- Its name as recorded, else the kernel's short name.
  ordinal, -- Its place among those of its name, group and step, or among the transfers with its peer, from 1.
  duration_ns,
  duration_ns - transfer_ns AS wait_ns, -- Waiting for the last rank; NULL if it could not be matched.
  transfer_ns, -- The duration on the last rank to arrive. Too long if that rank was not recorded.
  if(is_matched, is_shortest AND all_wait_ns > 0, NULL) AS is_last, -- Whether this rank arrived last.
  if(is_shortest, all_wait_ns, 0 * all_wait_ns)::BIGINT AS caused_wait_ns, -- For the last rank, the sum of the others' waits.
  bytes, -- The larger of its input and output.
  bytes / nullif(max(transfer_ns) OVER (PARTITION BY run, process_group, channel, step, can_match, ordinal), 0)
    AS gb_per_s, -- Bytes over the longest transfer time of its ranks, in 10^9 bytes/s: algorithm bandwidth.
  gb_per_s * CASE
    WHEN regexp_matches(kind, '(?i)all_?reduce') THEN 2 * (ranks - 1) / nullif(ranks, 0)
    WHEN regexp_matches(kind, '(?i)all_?gather|reduce_?scatter|all_?to_?all|^(gather|scatter)$')
      THEN (ranks - 1) / nullif(ranks, 0)
    WHEN is_rooted OR is_pairwise THEN 1
  END AS bus_gb_per_s, -- That corrected for the group's size, to compare with a link's speed.
  bytes / nullif(duration_ns, 0) AS seen_gb_per_s, -- Bytes over its whole duration, waiting included: a lower bound that needs no other rank.
  if(is_matched, members, NULL) AS matched_ranks, -- On how many ranks it was found.
  ranks AS group_size, -- How many ranks took part: as recorded, or the job's size if it was matched on every rank.
  group_size IS NULL AND ranks IS NOT NULL AS is_size_inferred, -- Whether group_size was not recorded, but follows from the match.
  process_group, -- The group's name and ranks.
  member, -- The rank; where that is not recorded, its GPU, process and trace.
  if(is_matched, meeting, NULL) AS meeting, -- A number that the kernels of a run share if they waited for each other.
  is_pairwise, -- Whether it is a send, a receive or a batch of them.
  is_matched AND lacks_peer AS is_peer_inferred, -- Whether its peer was not recorded, but is the one rank whose kernel ended with it.
  name, pid, device, start_ns
FROM matched
