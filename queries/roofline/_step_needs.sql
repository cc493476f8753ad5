-- What is the least time that each step's weights, cache and other work need, at the GPU's peaks?
-- The sum over its calls with a model, none counted as longer than it took. Attention that beats its model has a
-- window that was not recorded, and is unknown. Where no attention call has a model, the cache is still read: for each
-- token in it, what the step writes there for one token. That holds only if all layers take about equally long.
-- grain: trace_id, pid, step, part
-- storage: temporary
-- empty without: _operator_calls
WITH calls AS (
  SELECT *, CASE family WHEN 'matmul' THEN 'weights' WHEN 'convolution' THEN 'weights' WHEN 'attention' THEN 'cache'
      ELSE 'small kernels' END AS part,
    least_ns IS NOT NULL AND (family <> 'attention' OR least_ns <= gpu_ns) AS is_known
  FROM _operator_calls
),
modelled AS (
  SELECT run, trace_id, pid, step, part, sum(gpu_ns) AS modelled_ns, sum(least(least_ns, gpu_ns)) AS floor_ns,
    sum(least(coalesce(memory_ns, 0), gpu_ns)) AS memory_ns,
    sum(if(compute_ns > coalesce(memory_ns, 0), least(least_ns, gpu_ns), 0)) AS arithmetic_ns,
    sum(least(if(least_bytes IS NULL, least_ns, greatest(compute_ns, 1e9 * least_bytes / bytes_per_s)), gpu_ns)) AS low_ns,
    sum(least(if(most_bytes IS NULL, least_ns, greatest(compute_ns, 1e9 * most_bytes / bytes_per_s)), gpu_ns)) AS high_ns
  FROM calls
  WHERE is_known
  GROUP BY run, trace_id, pid, step, part
),
written AS (
  SELECT c.run, c.trace_id, c.pid, c.step, 'cache' AS part,
    1e9 * sum(cached_bytes / bytes_per_s) * any_value(cache_tokens) AS floor_ns
  FROM (FROM calls WHERE cached_bytes IS NOT NULL) c
  JOIN steps s ON s.run = c.run AND s.trace_id = c.trace_id AND s.pid = c.pid AND s.step = c.step
  ANTI JOIN modelled m ON m.run = c.run AND m.trace_id = c.trace_id AND m.pid = c.pid AND m.step = c.step
    AND m.part = 'cache'
  WHERE s.phase = 'decode'
  GROUP BY c.run, c.trace_id, c.pid, c.step
),
attending AS (
  SELECT run, trace_id, pid, step, sum(ns) AS modelled_ns
  FROM (
    SELECT run, trace_id, pid, step, sum(duration_ns) AS ns, quantile_disc(duration_ns, [0.1, 0.9]) AS usual_ns
    FROM _kernels
    SEMI JOIN written USING (run, trace_id)
    WHERE class = 'attention'
    GROUP BY run, trace_id, pid, step, name
  )
  GROUP BY run, trace_id, pid, step
  HAVING arg_max(usual_ns[1] >= usual_ns[2] * 2 / 3, ns)
)
SELECT
  run, trace_id, pid, step,
  part, -- weights for matrix products and experts, cache for attention, or small kernels.
  modelled_ns::DOUBLE AS modelled_ns, -- The time of the part's kernels that have a model.
  floor_ns, -- The least time that those need.
  memory_ns, -- The least time that their bytes need.
  arithmetic_ns, -- The part of floor_ns in calls that arithmetic bounds.
  low_ns, -- floor_ns if all tokens chose the same experts.
  high_ns -- floor_ns if all chose different ones.
FROM modelled
UNION ALL
SELECT run, trace_id, pid, step, part, modelled_ns, floor_ns, floor_ns, 0, floor_ns, floor_ns
FROM written
JOIN attending USING (run, trace_id, pid, step)
WHERE floor_ns <= modelled_ns
