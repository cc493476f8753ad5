-- Which processes stand for each run, and with what weight?
-- Those with GPU work if there are any, and of these, those with steps if there are any.
-- grain: trace_id, pid
-- storage: temporary
WITH lanes AS (
  SELECT run, trace_id, pid, count(DISTINCT coalesce(device, -1)) AS gpus FROM step_breakdown
    GROUP BY run, trace_id, pid
),
chosen AS (
  SELECT t.*, coalesce(l.gpus, 1) AS gpus, coalesce(k.typical_ns, 0) AS skew_ns, coalesce(k.mean_ns, 0) AS mean_skew_ns,
    2 * (compute_ns IS NOT NULL)::INTEGER + (steps > 0)::INTEGER AS merit
  FROM typical_step t
  LEFT JOIN lanes l ON l.run = t.run AND l.trace_id = t.trace_id AND l.pid IS NOT DISTINCT FROM t.pid
  LEFT JOIN _start_skews k ON k.run = t.run AND k.trace_id = t.trace_id
    AND k.pid IS NOT DISTINCT FROM t.pid AND k.phase IS NOT DISTINCT FROM t.phase
  QUALIFY merit = max(merit) OVER (PARTITION BY t.run)
)
SELECT
  run, trace_id, pid, rank, steps, typical_steps,
  wall_ns - skew_ns AS wall_ns, -- The wall time of a typical step, without the ranks' skew at the start.
  compute_ns,
  exposed_comm_ns - skew_ns AS exposed_comm_ns, -- Of that, communication that no compute hid.
  exposed_copy_ns, idle_ns, kernels, gpu_busy_ns, noise_ns,
  mean_wall_ns - mean_skew_ns AS mean_wall_ns, -- The mean of all typical steps, likewise.
  gpus, -- How many GPUs it uses; 1 if none.
  1 / count(*) OVER (PARTITION BY run) AS weight, -- Its share in the run's means.
  phase, source
FROM chosen
