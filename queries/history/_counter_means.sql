-- What is each compared counter of each replayed kernel, over its launches?
-- grain: trace_id, name, shape, metric
-- storage: summary
-- spans: one trace
-- empty without: kernel_metrics
-- empty without: kernel_advice
WITH launched AS (
  SELECT run, trace_id, event_id, name, _launch_size(blocks, threads) AS shape,
    count(*) OVER (PARTITION BY run, trace_id, name, shape) AS all_launches
  FROM kernels
  WHERE basis = 'replay'
)
SELECT
  run, trace_id, name, shape, metric,
  any_value(unit) AS unit, -- Its unit, unless it is in _compared_counters.
  -- A launch has no row for a stall that it did not have.
  if(starts_with(metric, 'stall_'), any_value(all_launches), count(*)) AS launches, -- How many launches it rests on.
  sum(value) / launches AS value, -- Their mean.
  min(value) AS low, -- The least.
  max(value) AS high -- The most.
FROM _launch_counters
JOIN launched USING (run, trace_id, event_id)
GROUP BY run, trace_id, name, shape, metric
