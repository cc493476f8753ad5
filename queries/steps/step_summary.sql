-- How long did each step take, and where did that time go?
-- kernels, gpu_busy_ns and starved_ns count by launch. The split of wall time counts by when the work ran,
-- and is the mean over the process's GPUs. A process without steps has one row, with a NULL step.
-- grain: trace_id, pid, step
-- check: compute_ns + exposed_comm_ns + exposed_copy_ns + idle_ns = wall_ns
-- check: idle_ns >= 0
-- storage: summary
-- spans: one trace
-- show: step, wall_ns, compute_ns, idle_ns, exposed_comm_ns, flag
-- start here: 4
-- keywords: iteration, latency
WITH split AS (
  SELECT run, trace_id, pid, step, sum(compute_ns) // count(*) AS compute_ns,
    sum(exposed_comm_ns) // count(*) AS exposed_comm_ns, sum(exposed_copy_ns) // count(*) AS exposed_copy_ns
  FROM step_breakdown
  GROUP BY run, trace_id, pid, step
  UNION ALL
  -- A step that ends while the GPU is still on earlier work has an empty window, and so no slices.
  SELECT run, trace_id, pid, step, 0, 0, 0 FROM _step_windows WHERE wall_ns = 0 AND gpu_busy_ns IS NOT NULL
),
starved AS (
  SELECT run, trace_id, pid, step, coalesce(sum(starved_ns), 0) AS starved_ns
  FROM launch_overhead
  GROUP BY run, trace_id, pid, step
)
SELECT
  w.run,
  w.trace_id,
  w.pid,
  w.rank,
  w.step,
  w.wall_ns,
  p.compute_ns::BIGINT AS compute_ns, -- Wall time in which compute was running.
  p.exposed_comm_ns::BIGINT AS exposed_comm_ns, -- Wall time in which communication was running, and no compute.
  p.exposed_copy_ns::BIGINT AS exposed_copy_ns, -- Wall time in which only copies or fills were running.
  (w.wall_ns - p.compute_ns - p.exposed_comm_ns - p.exposed_copy_ns)::BIGINT AS idle_ns, -- Wall time in which nothing was running.
  f.flag,
  w.host_ns,
  w.kernels,
  w.gpu_busy_ns,
  w.gpu_span_ns,
  coalesce(s.starved_ns, if(w.devices = 0, w.gpu_busy_ns, NULL))::BIGINT AS starved_ns, -- How long GPUs stood idle for launches of this step; NULL if launches were not recorded.
  f.is_typical,
  f.is_central,
  w.name,
  w.window_start_ns,
  w.window_end_ns,
  w.source,
  w.phase,
  w.batch_size,
  w.tokens,
  w.before_ns,
  f.is_slow,
  f.stalls_recur
FROM _step_windows w
JOIN _step_flags f ON f.run = w.run AND f.trace_id = w.trace_id AND f.pid IS NOT DISTINCT FROM w.pid
  AND f.step IS NOT DISTINCT FROM w.step
LEFT JOIN split p ON p.run = w.run AND p.trace_id = w.trace_id AND p.pid IS NOT DISTINCT FROM w.pid
  AND p.step IS NOT DISTINCT FROM w.step
LEFT JOIN starved s ON s.run = w.run AND s.trace_id = w.trace_id AND s.pid IS NOT DISTINCT FROM w.pid
  AND s.step IS NOT DISTINCT FROM w.step
