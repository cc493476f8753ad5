-- Which operators make the host wait for the GPU, and for how long?
-- Waiting is no loss in itself. The loss is the idle time after it, which idle_gaps gives under the cause sync.
-- grain: trace_id, op_name, name
-- order: total_ns DESC
-- keywords: synchronize, synchronise
SELECT
  run,
  trace_id,
  op_name,
  name,
  count(*) AS calls, -- How often it blocked.
  count(DISTINCT step) AS steps, -- In how many steps.
  sum(duration_ns)::BIGINT AS total_ns, -- How long the host waited in all.
  max(duration_ns) AS max_ns -- The longest wait.
FROM blocking_calls
GROUP BY run, trace_id, op_name, name
