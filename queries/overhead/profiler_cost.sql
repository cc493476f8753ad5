-- How much time does the profiler say that it took for itself?
-- A lower bound: the cost of recording each event is not reported. findings has the part that left the GPU idle.
-- grain: trace_id, name
-- order: total_ns DESC
SELECT
  run,
  trace_id,
  name,
  count(*) AS calls, -- How often.
  sum(duration_ns)::BIGINT AS total_ns -- The sum of the durations.
FROM _overhead_events
WHERE cause = 'profiler_overhead'
GROUP BY run, trace_id, name
