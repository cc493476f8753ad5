-- How much memory did each process use at most, and when?
-- grain: trace_id, pid, device
-- storage: summary
-- spans: one trace
-- start here: 11
SELECT
  run, trace_id, pid, device,
  max(bytes) FILTER (pool = 'allocated') AS peak_allocated_bytes, -- The most that was in use.
  max(bytes) FILTER (pool = 'reserved') AS peak_reserved_bytes, -- The most that the allocator held.
  first(time_ns ORDER BY bytes DESC, time_ns) FILTER (pool = 'allocated') AS peak_time_ns -- When the most was first in use.
FROM memory_timeline
ANTI JOIN (FROM _captures WHERE is_alone) USING (run, trace_id, pid)
GROUP BY run, trace_id, pid, device
