-- Where did each step's wall time go, on each GPU?
-- The four parts add up exactly. Communication and copies count only where nothing ranked above hides them.
-- grain: trace_id, pid, step, device
-- check: compute_ns + exposed_comm_ns + exposed_copy_ns + idle_ns = wall_ns
-- storage: summary
-- spans: one trace
SELECT
  run,
  trace_id,
  pid,
  rank,
  step,
  device,
  sum(duration_ns)::BIGINT AS wall_ns, -- The step's wall time.
  sum(if(state = 'compute', duration_ns, 0))::BIGINT AS compute_ns, -- A kernel or graph other than communication was running.
  sum(if(state = 'communication', duration_ns, 0))::BIGINT AS exposed_comm_ns, -- Communication was running, and no compute.
  sum(if(state = 'copy', duration_ns, 0))::BIGINT AS exposed_copy_ns, -- Only copies or fills were running.
  sum(if(state = 'idle', duration_ns, 0))::BIGINT AS idle_ns -- Nothing was running.
FROM _slices
GROUP BY run, trace_id, pid, rank, step, device
