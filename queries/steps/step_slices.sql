-- What was each GPU doing at every moment of every step?
-- Each step's window, cut wherever work starts or ends on a device that the process computes on. All of
-- the device's work counts, whoever launched it and when.
-- grain: trace_id, pid, device, start_ns
-- check: duration_ns > 0
SELECT
  run, trace_id, pid, rank, device, step, state, start_ns,
  start_ns + uncut_ns AS end_ns, -- End of the slice.
  uncut_ns AS duration_ns -- Its length.
FROM _slices
WHERE uncut_ns IS NOT NULL
