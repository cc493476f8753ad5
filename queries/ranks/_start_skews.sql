-- How much of each process's steps is only the wait for ranks that began the capture later?
-- grain: trace_id, pid, phase
-- storage: summary
WITH waited AS (
  SELECT run, trace_id, pid, step,
    sum(if(cause = 'start_skew', duration_ns, 0)) / count(DISTINCT coalesce(device, -1)) AS ns
  FROM time_ledger
  GROUP BY run, trace_id, pid, step
)
SELECT
  w.run, w.trace_id, w.pid, f.phase,
  sum(ns)::BIGINT AS skew_ns, -- The wait, as far as no compute hid it.
  floor(avg(ns) FILTER (is_central))::BIGINT AS typical_ns, -- Its part of a typical step.
  floor(avg(ns) FILTER (is_typical))::BIGINT AS mean_ns -- Its part of the mean step.
FROM waited w
JOIN _step_flags f ON f.run = w.run AND f.trace_id = w.trace_id
  AND f.pid IS NOT DISTINCT FROM w.pid AND f.step IS NOT DISTINCT FROM w.step
GROUP BY w.run, w.trace_id, w.pid, f.phase
HAVING sum(ns) > 0
