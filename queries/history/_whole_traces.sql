-- What does each run's whole capture hold, whatever its steps? Means over its processes or GPUs.
-- grain: run
-- storage: temporary
WITH spans AS (
  SELECT p.run, avg(end_ns - start_ns) AS wall_ns
  FROM processes p
  SEMI JOIN typical_step t ON t.run = p.run AND t.trace_id = p.trace_id AND t.pid IS NOT DISTINCT FROM p.pid
  GROUP BY p.run
),
busy AS (
  SELECT run, avg(busy_ns) AS busy_ns, sum(busy_ns) AS all_ns, count(*) AS gpus FROM gpu_time GROUP BY run
),
stepped AS (
  SELECT run, sum(gpu_busy_ns) AS ns FROM step_summary GROUP BY run
),
counted AS (
  SELECT run, sum(calls) AS calls FROM kernel_summary WHERE basis = 'timeline' GROUP BY run
)
SELECT
  run,
  wall_ns, -- From the first work to the last.
  busy_ns, -- GPU busy time.
  calls / coalesce(gpus, 1) AS launches, -- Kernels.
  greatest(all_ns - stepped.ns, 0) / gpus AS outside_steps_ns -- The GPU busy time that is in no step.
FROM counted
FULL JOIN spans USING (run)
LEFT JOIN busy USING (run)
LEFT JOIN stepped USING (run)
