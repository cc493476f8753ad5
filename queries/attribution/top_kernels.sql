-- Which kernels take a run's time, over all its ranks, and where do they come from?
-- The operator, shapes and module are those that most of the kernel's time goes to.
-- grain: run, name
-- order: gpu_ns DESC
-- start here: 6
-- keywords: slowest, hotspot
WITH uses AS (
  SELECT run, name, op_name, input_dims, module, count(*) AS calls, sum(duration_ns) AS ns, list(DISTINCT rank) AS ranks
  FROM _work_origins
  WHERE kind = 'kernel'
  GROUP BY run, name, op_name, input_dims, module
)
SELECT
  run,
  name, -- The kernel.
  sum(calls)::BIGINT AS calls, -- How often it ran.
  sum(ns)::BIGINT AS gpu_ns, -- The sum of its durations.
  pct(sum(ns), sum(sum(ns)) OVER (PARTITION BY run)) AS share_pct, -- Its share of the run's kernel time.
  first(op_name ORDER BY ns DESC, op_name, input_dims, module) AS op_name, -- Its operator.
  first(input_dims ORDER BY ns DESC, op_name, input_dims, module) AS input_dims, -- That operator's shapes.
  first(module ORDER BY ns DESC, op_name, input_dims, module) AS module, -- Its path in module_time.
  pct(max(ns), sum(ns)) AS origin_pct, -- The share of its time that has these three.
  greatest(list_unique(flatten(list(ranks))), 1) AS ranks -- How many ranks ran it.
FROM uses
GROUP BY run, name
