-- Which lines hold more memory from one step to the next?
-- Needs a memory snapshot of several steps. It compares the end of the first with the end of the last.
-- grain: trace_id, pid, device, op_name, file, line, function
-- order: step_bytes DESC
-- keywords: leak
WITH ends AS (
  SELECT run, trace_id, device, min(event_id) AS first_id, max(event_id) AS last_id, count(*) - 1 AS steps
  FROM events
  WHERE category = 'memory_snapshot' AND name = 'step_end'
  GROUP BY run, trace_id, device
)
SELECT
  run, trace_id, pid, device, op_name, file, line, function,
  steps, -- How many steps lie between the two.
  sum(change_bytes)::BIGINT AS bytes, -- How much more it holds at the later one; negative if less.
  sum(change_bytes) / steps AS step_bytes -- That for each step.
FROM allocations
JOIN ends USING (run, trace_id, device)
WHERE event_id BETWEEN first_id AND last_id
GROUP BY run, trace_id, pid, device, op_name, file, line, function, steps
