-- How long did each kernel spend in its launch call, in the queue and running?
-- grain: trace_id, call_name, name
-- order: total_ns DESC
-- storage: summary
-- spans: one trace
SELECT
  run,
  trace_id,
  name,
  call_name,
  count(*) AS calls, -- How often it ran.
  count(queue_ns) AS queued, -- How often it started after its call had returned.
  sum(call_ns)::BIGINT AS call_ns, -- The sum of its calls' durations.
  sum(queue_ns)::BIGINT AS queue_ns, -- The sum of its queue times.
  round(median(queue_ns))::BIGINT AS median_queue_ns, -- The median of its queue times.
  sum(starved_ns)::BIGINT AS starved_ns, -- How long the GPU stood idle until it was launched.
  sum(duration_ns)::BIGINT AS total_ns -- The sum of its durations.
FROM launch_overhead
WHERE kind = 'kernel'
GROUP BY run, trace_id, name, call_name
