-- When was a program warming up, by its own word?
-- Inside a range named warmup, if it goes on to launch work after the last one. Steps that typical values rest on
-- are left out: they are like the measured ones, and stand for them.
-- check: end_ns > start_ns
WITH ranges AS (
  SELECT run, trace_id, pid, start_ns, end_ns, max(end_ns) OVER (PARTITION BY run, trace_id, pid) AS last_end_ns
  FROM events
  WHERE kind = 'annotation' AND regexp_matches(name, '(?i)(^:?|\|)warm(ing)?[ _-]?up')
),
last_launches AS (
  SELECT run, trace_id, pid, max(start_ns) AS last_launch_ns
  FROM runtime_calls
  WHERE class = 'launch'
  GROUP BY run, trace_id, pid
),
windows AS (
  SELECT w.run, w.trace_id, w.pid, window_start_ns, window_end_ns
  FROM _step_windows w
  ANTI JOIN (FROM _step_flags WHERE is_central) f
    ON f.run = w.run AND f.trace_id = w.trace_id AND f.pid = w.pid AND f.step = w.step
)
SELECT
  run, trace_id, pid,
  greatest(start_ns, window_start_ns) AS start_ns, -- Start of the stretch.
  least(end_ns, window_end_ns) AS end_ns -- End of the stretch.
FROM ranges
JOIN last_launches USING (run, trace_id, pid)
JOIN windows USING (run, trace_id, pid)
WHERE last_launch_ns >= last_end_ns AND least(end_ns, window_end_ns) > greatest(start_ns, window_start_ns)
