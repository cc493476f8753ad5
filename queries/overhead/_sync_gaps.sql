-- Until when is the GPU's idle time due to each sync?
-- Never for longer than it waited: without it, the host would have been only that far ahead. Within that, a sync
-- makes the one gap until the process's next kernel can start. One that comes in at least half the steps keeps the
-- host from ever getting ahead, so it also makes the gaps until it comes again after the next step.
-- grain: trace_id, event_id
WITH step_counts AS (
  SELECT run, trace_id, pid, count(*) AS steps FROM steps GROUP BY run, trace_id, pid
),
waits AS (
  SELECT *, step IS NOT NULL AND 2 * count(DISTINCT step) OVER alike >= steps AS recurs,
    min(start_ns) OVER (alike ORDER BY step RANGE BETWEEN 2 FOLLOWING AND UNBOUNDED FOLLOWING) AS again_ns
  FROM blocking_calls
  ANTI JOIN _opening_syncs USING (run, trace_id, event_id)
  LEFT JOIN step_counts USING (run, trace_id, pid)
  WINDOW alike AS (PARTITION BY run, trace_id, pid, name, op_name, step IS NULL)
)
SELECT
  w.run, w.trace_id, event_id, w.pid, tid, name, op_name, w.start_ns,
  -- Work can start about 20 µs after its call returns.
  greatest(w.end_ns, least(w.end_ns + duration_ns, if(recurs, again_ns, l.end_ns + 20_000))) AS gap_end_ns
FROM waits w
ASOF LEFT JOIN (SELECT run, trace_id, pid, start_ns, end_ns FROM runtime_calls WHERE class = 'launch') l
  ON l.run = w.run AND l.trace_id = w.trace_id AND l.pid = w.pid AND w.end_ns <= l.start_ns
