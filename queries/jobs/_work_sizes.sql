-- At which sizes does each operator and kernel run?
-- Sizes tell a job from the same program at another batch size, so only steady ones count: an operator or kernel is
-- left out if one of its sizes is missing from a typical step, as with inputs of varying length.
-- grain: trace_id, aspect, name
-- storage: summary
WITH typical AS (
  SELECT f.run, f.trace_id, f.pid, step, count(step) OVER (PARTITION BY f.run, f.trace_id, f.pid) AS steps
  FROM _step_flags f
  SEMI JOIN typical_step t ON t.run = f.run AND t.trace_id = f.trace_id
    AND t.pid IS NOT DISTINCT FROM f.pid AND t.phase IS NOT DISTINCT FROM f.phase
  WHERE is_typical
),
calls AS (
  SELECT run, trace_id, pid, step, 'shape' AS aspect, op_name AS name, input_dims AS size
  FROM _work_origins
  WHERE regexp_matches(input_dims, '\d') AND activity = 'compute'
  UNION
  SELECT run, trace_id, pid, step, 'grid', name, blocks::VARCHAR
  FROM _kernels
  WHERE blocks IS NOT NULL AND start_ns IS NOT NULL AND class IS DISTINCT FROM 'communication'
),
sizes AS (
  SELECT c.run, c.trace_id, aspect, name, size, count(c.step) = any_value(steps) AS is_steady
  FROM calls c
  JOIN typical t ON t.run = c.run AND t.trace_id = c.trace_id
    AND t.pid IS NOT DISTINCT FROM c.pid AND t.step IS NOT DISTINCT FROM c.step
  GROUP BY c.run, c.trace_id, c.pid, aspect, name, size
)
SELECT
  run,
  trace_id,
  aspect, -- shape for an operator's inputs, or grid for a kernel's number of blocks.
  name, -- The operator or kernel.
  _digest(array_to_string(list_sort(list(DISTINCT size)), ' ')) AS sizes -- A digest of all its sizes.
FROM sizes
WHERE name IS NOT NULL
GROUP BY run, trace_id, aspect, name
HAVING bool_and(is_steady) AND count(DISTINCT size) <= 32 -- Without steps, only their number shows that they vary.
