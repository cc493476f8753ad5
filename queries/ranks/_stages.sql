-- Which ranks are stages of a pipeline, and in what order?
-- A stage cannot begin a step until the one before it has sent its result. So one rank follows another if, in at least
-- half of the steps, it has computed under a quarter as much by their first transfer. Ranks that work side by side
-- and exchange data, as in ring attention, are no stages.
-- grain: run, member
-- storage: temporary
-- empty without: collectives
WITH RECURSIVE transfers_of_pairs AS (
  SELECT run, trace_id, pid, device, member, step, start_ns, meeting,
    if(member = min(member) OVER pair, max(member) OVER pair, min(member) OVER pair) AS peer
  FROM collectives
  WHERE is_pairwise AND meeting IS NOT NULL
  WINDOW pair AS (PARTITION BY run, meeting)
),
firsts AS (
  SELECT run, trace_id, pid, device, member, peer, step, min(start_ns) AS start_ns
  FROM transfers_of_pairs
  WHERE peer <> member
  GROUP BY run, trace_id, pid, device, member, peer, step
),
computed AS (
  SELECT f.run, member, peer, f.step, coalesce(sum(k.duration_ns) FILTER (k.start_ns < f.start_ns), 0) AS before_ns
  FROM firsts f
  LEFT JOIN (FROM _kernels WHERE class IS DISTINCT FROM 'communication') k ON k.run = f.run AND k.trace_id = f.trace_id
    AND k.pid IS NOT DISTINCT FROM f.pid AND k.device IS NOT DISTINCT FROM f.device AND k.step IS NOT DISTINCT FROM f.step
  GROUP BY f.run, member, peer, f.step
),
links AS (
  SELECT a.run, a.member AS earlier, b.member AS later
  FROM computed a
  JOIN computed b ON b.run = a.run AND b.member = a.peer AND b.peer = a.member AND b.step IS NOT DISTINCT FROM a.step
  GROUP BY a.run, a.member, b.member
  HAVING avg((b.before_ns < a.before_ns / 4)::INTEGER) >= 0.5
),
chains AS (
  SELECT run, earlier AS member, 0 AS stage
  FROM links
  ANTI JOIN (SELECT run, later AS earlier FROM links) USING (run, earlier)
  UNION
  SELECT c.run, l.later, c.stage + 1
  FROM chains c
  JOIN links l ON l.run = c.run AND l.earlier = c.member
  WHERE c.stage < 256
)
SELECT
  run,
  member, -- The rank; where that is not recorded, its GPU, process and trace.
  max(stage) AS stage -- Its place among the recorded stages, from 0.
FROM chains
GROUP BY run, member
