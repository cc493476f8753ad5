-- How are each run's forty longest kernels shown?
-- grain: run, name
-- storage: summary
SELECT
  run, name,
  _kernel_label(name, short_name, op_name, input_dims) AS label -- Its main operator and shapes, its short name and id.
FROM (FROM top_kernels QUALIFY row_number() OVER (PARTITION BY run ORDER BY gpu_ns DESC, name) <= 40)
LEFT JOIN (SELECT run, name, min(short_name) AS short_name FROM kernel_summary GROUP BY run, name) USING (run, name)
