-- How long was each GPU busy between its first and last work, and with what?
-- Concurrent streams count once. Busy does not mean well used.
-- grain: trace_id, device
-- check: busy_ns + idle_ns = span_ns
-- check: compute_ns + exposed_comm_ns + exposed_copy_ns = busy_ns
-- check: exposed_comm_ns <= comm_ns
-- storage: summary
-- spans: one trace
-- show: device, busy_pct, span_ns, busy_ns, idle_ns, exposed_comm_ns
-- keywords: utilisation, utilization, overlap
SELECT
  run,
  trace_id,
  device,
  if(min(rank) = max(rank), min(rank), NULL) AS rank, -- The rank that used the device; NULL if none or several.
  max(end_ns) - min(start_ns) AS span_ns, -- From the first start to the last end.
  sum(added_busy_ns)::BIGINT AS busy_ns, -- Anything was running.
  span_ns - busy_ns AS idle_ns, -- Nothing was running.
  sum(added_compute_ns)::BIGINT AS compute_ns, -- A kernel or graph other than communication was running.
  sum(added_comm_ns)::BIGINT AS comm_ns, -- A communication kernel was running.
  sum(added_kernel_ns)::BIGINT - compute_ns AS exposed_comm_ns, -- Communication was running, and no compute.
  busy_ns - compute_ns - exposed_comm_ns AS exposed_copy_ns, -- Only copies or fills were running.
  pct(busy_ns, span_ns) AS busy_pct, -- Busy time as a share of the span.
  pct(comm_ns - exposed_comm_ns, comm_ns) AS comm_overlap_pct -- The share of communication that compute hid.
FROM _gpu_coverage
GROUP BY run, trace_id, device
