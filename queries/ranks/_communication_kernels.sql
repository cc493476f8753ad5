-- With which kernels of other ranks may each communication kernel be matched?
-- A send or receive gets a channel, which only it and its partners have. A recorded peer counts within its group, so
-- the channel names both ends by their place in the group. Without a peer, two kernels are partners if they end
-- within 100 µs of each other and any third is over three times as far, and if over two thirds of such kernels of both
-- ranks find a partner.
-- grain: trace_id, event_id
-- empty without: _kernels WHERE class = 'communication'
WITH described AS (
  SELECT k.run, k.trace_id, k.event_id, k.name, k.pid, k.rank, k.device, k.step, k.start_ns, k.duration_ns,
    _rank_key(k.rank, k.trace_id, k.pid, k.device) AS member, coalesce(k.collective, k.short_name) AS kind,
    k.process_group, k.group_size, t.world_size, k.peer_rank, k.collective_bytes AS bytes,
    k.end_ns + coalesce(t.origin_ns, 0)::HUGEINT AS ends_at,
    coalesce(s.start_ns, p.start_ns) + coalesce(t.origin_ns, 0)::HUGEINT AS step_at,
    -- Outside the steps, ranks may have begun recording at different points.
    k.step IS NOT NULL OR count(k.step) OVER (PARTITION BY k.run, k.trace_id) = 0 AS is_comparable,
    regexp_matches(kind, '(?i)broadcast|bcast|^(reduce|gather|scatter)$|kernel_reduce(_[^s]|_sum|$)')
      AS is_rooted,
    NOT is_rooted AND (k.peer_rank IS NOT NULL OR regexp_matches(kind, '(?i)send|recv|^coalesced$')) AS is_pairwise,
    nullif(regexp_extract(lower(kind), '^(send|recv)$', 1), '') AS direction
  FROM (FROM _kernels WHERE class = 'communication' AND end_ns IS NOT NULL) k
  LEFT JOIN traces t ON t.run = k.run AND t.trace_id = k.trace_id
  LEFT JOIN steps s ON s.run = k.run AND s.trace_id = k.trace_id AND s.pid = k.pid AND s.step = k.step
  LEFT JOIN processes p ON p.run = k.run AND p.trace_id = k.trace_id AND p.pid = k.pid
),
addressed AS (
  SELECT *,
    CASE
      WHEN direction IS NULL THEN NULL
      WHEN group_size = 2 THEN 1 - peer_rank
      WHEN group_size = world_size OR (process_group IS NULL AND group_size IS NULL) THEN rank
      ELSE list_position(TRY_CAST(regexp_extract(process_group, '\[[\d, ]+\]$') AS INTEGER[]), rank) - 1
    END AS place,
    if(direction = 'send', place || ' to ' || peer_rank, peer_rank || ' to ' || place) AS stated_channel,
    is_pairwise AND is_comparable AND stated_channel IS NULL AS lacks_peer
  FROM described
),
gaps AS (
  SELECT *, ends_at - lag(ends_at) OVER by_end AS gap_ns
  FROM addressed
  WINDOW by_end AS (PARTITION BY run, process_group, step, lacks_peer ORDER BY ends_at, trace_id, event_id)
),
neighbours AS (
  SELECT *, coalesce(gap_ns <= 100_000 AND gap_ns < duration_ns
      AND 3 * gap_ns < coalesce(least(lag(gap_ns) OVER by_end, lead(gap_ns) OVER by_end), 1_000_000), false) AS joins_previous
  FROM gaps
  WINDOW by_end AS (PARTITION BY run, process_group, step, lacks_peer ORDER BY ends_at, trace_id, event_id)
),
clustered AS (
  SELECT *, count(*) FILTER (NOT joins_previous) OVER by_end AS cluster
  FROM neighbours
  WINDOW by_end AS (PARTITION BY run, process_group, step, lacks_peer ORDER BY ends_at, trace_id, event_id)
),
paired AS (
  SELECT *, if(
      lacks_peer AND count(*) OVER near = 2 AND min(member) OVER near <> max(member) OVER near
        AND (count(direction) OVER near < 2 OR min(direction) OVER near <> max(direction) OVER near),
      min(member) OVER near || ' with ' || max(member) OVER near, NULL) AS seen_channel
  FROM clustered
  WINDOW near AS (PARTITION BY run, process_group, step, lacks_peer, cluster)
)
SELECT
  run, trace_id, event_id, name, pid, rank, device, step, start_ns, duration_ns, process_group, group_size, world_size,
  member, -- The rank; where that is not recorded, its GPU, process and trace.
  kind, -- Its name as recorded, else the kernel's short name.
  bytes, -- The larger of its input and output.
  ends_at, -- Its end by its host's clock.
  step_at, -- The start of its step by that clock.
  is_rooted, -- Whether it is a broadcast, reduce, gather or scatter.
  is_pairwise, -- Whether it is a send, a receive or a batch of them.
  lacks_peer, -- Whether its partner can only be told by when it ends.
  direction, -- send or recv; NULL for all else.
  coalesce(stated_channel, seen_channel, kind) AS channel, -- What it shares with its partners.
  is_comparable AND (NOT is_pairwise OR stated_channel IS NOT NULL OR (
    seen_channel IS NOT NULL AND count(seen_channel) OVER own > count(*) OVER own * 2 / 3
  )) AS can_match -- Whether a partner is looked for.
FROM paired
WINDOW own AS (PARTITION BY run, member, lacks_peer)
