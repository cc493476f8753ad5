-- What does each piece of GPU work add to the time that its GPU is busy? See build/coverage.py.
-- Overlapping work counts once, for the piece that started first. So sums of these columns are unions of intervals.
-- grain: trace_id, event_id
-- storage: detail
-- spans: one trace
-- reads: gpu_work, correlations
SELECT
  '' AS run, -- The run that it belongs to.
  '' AS trace_id, -- The trace that it comes from.
  0::BIGINT AS event_id, -- Its row in events.
  0::BIGINT AS gap_ns, -- Idle time just before it; NULL for the device's first work.
  0::BIGINT AS added_busy_ns, -- Its part of the union of all work.
  0::BIGINT AS added_compute_ns, -- Its part of the union of compute.
  0::BIGINT AS added_comm_ns, -- Its part of the union of communication.
  0::BIGINT AS added_kernel_ns, -- Its part of the union of compute and communication.
  0::BIGINT AS added_step_ns, -- Its part of the union of what its step launched on that GPU.
  0::BIGINT AS added_launch_ns, -- Its part of the union of what its call launched.
  false AS is_first_of_launch, -- Whether it is the first of those to start.
  0::BIGINT AS solo_ns -- For compute, the time in which no other compute ran beside it; else its duration.
WHERE false
