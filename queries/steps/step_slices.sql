-- What was each GPU doing at every moment of every step?
-- Each window of step_windows, cut wherever work starts or ends on a device that the process computes on. All of
-- the device's work counts, whoever launched it and when.
-- grain: trace_id, pid, device, start_ns
-- check: duration_ns > 0
WITH no_claims AS (
  SELECT '' AS run, '' AS trace_id, '' AS pid, 0 AS device, 0 AS flag, 0 AS start_ns, 0 AS end_ns WHERE false
)
SELECT
  run, -- The run that it belongs to.
  trace_id, -- The trace that it comes from.
  pid, -- The process.
  rank, -- Its rank in a distributed job.
  device, -- The GPU.
  step, -- The step's number; NULL for the one window of a process without steps.
  state, -- compute; else communication; else copy; else idle.
  start_ns, -- Start of the slice.
  end_ns, -- End of the slice.
  end_ns - start_ns AS duration_ns -- Its length.
FROM _moments('no_claims')
