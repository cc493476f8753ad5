-- What does each run do, whatever time it takes?
-- Its items are its operators, kernels and classes of kernels with their calls in a step, and their sizes. Without
-- steps, calls say only how long the capture was, and are NULL. A server's sizes are up to its requests.
-- A replayed kernel also has its signature, which usually outlasts its name while it is tuned.
-- grain: run
-- storage: summary
-- pending: NULL AS variant
WITH named AS (
  SELECT run, unnest(['kernel', 'operator', 'class']) AS aspect,
    unnest(if(kind = 'kernel', [_name_stem(name), _name_stem(op_name), class], [NULL, _name_stem(name), NULL])) AS name,
    if(steps > 0, calls, NULL) AS calls
  FROM run_costs
  JOIN _run_figures USING (run)
  UNION ALL
  SELECT run, 'signature', nullif(regexp_extract(name, '\(([^()]+)\)$', 1), ''), NULL
  FROM run_costs
  SEMI JOIN (FROM _run_figures WHERE basis = 'replay') USING (run)
  UNION ALL
  SELECT run, 'kernel', metric, NULL
  FROM measurements
  SEMI JOIN (FROM _run_figures WHERE main_metric LIKE 'measured.%') USING (run)
),
servers AS (
  SELECT run FROM phase_summary WHERE batch_size IS NOT NULL OR phase IN ('prefill', 'decode', 'mixed')
),
items AS (
  SELECT run, aspect, _digest(name) AS name, ceil(round(sum(calls), 1))::BIGINT AS value
  FROM named
  WHERE name IS NOT NULL
  GROUP BY run, aspect, name
  UNION ALL
  SELECT run, aspect, _digest(name), bit_xor(DISTINCT sizes)
  FROM _work_sizes
  ANTI JOIN servers USING (run)
  GROUP BY run, aspect, name
),
listed AS (
  SELECT run, list_sort(list({aspect: aspect, name: name, value: value})) AS items FROM items GROUP BY run
)
SELECT
  run,
  _digest(items::VARCHAR) AS variant, -- A digest of its items, which most nights of a job share. NULL if it recorded no work.
  coalesce(basis = 'replay', false) AS is_replay, -- Whether its kernels were replayed for their counters.
  items, -- Each has an aspect, a digest of its name, and a value: its calls, or a digest of its sizes.
  coalesce(wall_ns, kernel_call_ns, kernel_total_ns)::DOUBLE AS time_ns -- Roughly, how long its work takes.
FROM _run_figures
LEFT JOIN listed USING (run)
