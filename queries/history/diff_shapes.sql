-- Which shapes of which operators changed from one run to another, per step?
-- GPU time, largest change first. Needs shapes (record_shapes=True) in both runs.
CREATE MACRO diff_shapes(before_run, after_run) AS TABLE
WITH sides AS (
  -- Versions of PyTorch differ in how many arguments that are no tensors they list last.
  SELECT name, regexp_replace(input_dims, '(,\[\])+\]$', ']') AS shapes, max(input_dims) AS input_dims,
    sum(step_ns * weight / gpus) FILTER (c.run = before_run) AS old_ns, sum(step_ns * weight / gpus)
      FILTER (c.run = after_run) AS new_ns,
    sum(calls * weight / gpus) FILTER (c.run = before_run) AS before_calls,
    sum(calls * weight / gpus) FILTER (c.run = after_run) AS after_calls
  FROM _shape_costs c
  JOIN _run_processes p ON p.run = c.run AND p.trace_id = c.trace_id AND p.pid IS NOT DISTINCT FROM c.pid
  WHERE c.run IN (before_run, after_run)
  GROUP BY name, shapes
  QUALIFY count(old_ns) OVER () > 0 AND count(new_ns) OVER () > 0
)
SELECT
  name, -- The operator.
  input_dims, -- The shape of each input.
  round(coalesce(old_ns, 0))::BIGINT AS before_ns, -- Its GPU time per step before.
  round(coalesce(new_ns, 0))::BIGINT AS after_ns, -- Its GPU time per step after.
  after_ns - before_ns AS change_ns, -- The difference.
  new_ns / after_calls / nullif(old_ns / before_calls, 0) AS ratio, -- How many times as long one call takes.
  before_calls, -- Its calls per step before.
  after_calls -- Its calls per step after.
FROM sides
ORDER BY abs(change_ns) DESC, name, input_dims
