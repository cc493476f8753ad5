-- What was each step's wall time spent on, cause by cause?
-- The rows of a step and device add up to its wall time. slice_causes explains the causes.
-- grain: trace_id, pid, device, step, state, cause
-- order: trace_id, pid, device, step, duration_ns DESC
-- storage: summary
-- pending: 'not_computed' AS cause
-- start here: 5
SELECT
  run, trace_id, pid, rank, device, step, state, cause,
  sum(duration_ns)::BIGINT AS duration_ns -- The time due to this cause.
FROM _slices
GROUP BY run, trace_id, pid, rank, device, step, state, cause
