-- Which kernel, function, call or rank does each finding point at most?
-- grain: run, finding
-- storage: summary
WITH targets AS (
  SELECT run, cause AS finding, _kernel_label(name, short_name, op_name, input_dims) AS target, ns
  FROM (SELECT run, cause, name, short_name, op_name, input_dims, sum(lost_ns) AS ns FROM kernel_losses GROUP BY ALL)
  UNION ALL
  SELECT run, 'small_grid', _kernel_label(name, short_name, op_name, NULL::VARCHAR), ns
  FROM (SELECT run, name, short_name, op_name, sum(lost_ns) AS ns FROM small_grids GROUP BY ALL)
  UNION ALL
  SELECT run, 'straggler', member, caused_wait_ns FROM stragglers WHERE is_straggler
)
SELECT
  run, finding,
  first(target ORDER BY ns DESC, target) AS target -- The one that costs most.
FROM targets
GROUP BY run, finding
