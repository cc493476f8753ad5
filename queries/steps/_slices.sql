-- What was each GPU doing at every moment of every step, and why? See build/slices.py.
-- This is the one sweep. Step breakdowns, the ledger and idle gaps are sums of its rows.
-- grain: trace_id, pid, device, start_ns
-- check: duration_ns > 0
-- storage: detail
-- reads: gpu_work, _lanes, _step_windows, _time_claims, slice_causes
SELECT
  '' AS run, -- The run that it belongs to.
  '' AS trace_id, -- The trace that it comes from.
  '' AS pid, -- The process.
  0 AS rank, -- Its rank in a distributed job.
  0 AS device, -- The GPU.
  0::BIGINT AS step, -- The step whose window it lies in; NULL for the one window of a process without steps.
  '' AS state, -- compute; else communication; else copy; else idle.
  '' AS cause, -- Its one cause; see slice_causes.
  0::BIGINT AS start_ns, -- Start of the slice.
  0::BIGINT AS duration_ns, -- Its length.
  0::BIGINT AS uncut_ns, -- Its length if no claim had cut it; NULL if only a claim makes it start here.
  0::BIGINT AS gap_start_ns -- For an idle slice, since when the GPU has been idle.
WHERE false
