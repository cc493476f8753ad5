-- What is the one cause of each moment of each GPU's wall time?
-- step_slices, cut wherever a cause begins or ends. Where several fit a moment, the first of slice_causes wins.
-- grain: trace_id, pid, device, start_ns
-- check: duration_ns > 0
SELECT
  run, trace_id, pid, rank, device, step, state, cause, start_ns,
  start_ns + duration_ns AS end_ns, -- End of the slice.
  duration_ns
FROM _slices
