-- What share of each kernel's time could fixing each of its measured faults save?
-- With a timeline in the run, the kernel is the timeline's, and the counters are those of its matched launches.
-- grain: run, finding, name
-- check: saved_share BETWEEN 0 AND 1
-- storage: summary
-- empty without: kernel_faults
WITH launches AS (
  SELECT run, trace_id, event_id, name, short_name, basis, greatest(duration_ns, 1) AS ns,
    _launch_shape(grid_x, grid_y, grid_z, block_x, block_y, block_z, blocks, threads, registers) AS shape
  FROM kernels
  SEMI JOIN kernel_faults USING (run)
),
shapes AS (
  SELECT run, name, basis, shape, min(short_name) AS short_name, sum(ns) AS ns,
    sum(ns) FILTER (is_measured) AS measured_ns
  FROM launches
  LEFT JOIN (SELECT DISTINCT run, trace_id, event_id, true AS is_measured FROM kernel_metrics) USING (run, trace_id, event_id)
  GROUP BY run, name, basis, shape
),
of_shapes AS (
  SELECT run, finding, name, basis, shape, sum(l.ns * saved_pct) / 100 / any_value(measured_ns) AS saved_share,
    first(evidence ORDER BY l.ns * saved_pct DESC, trace_id, event_id) AS evidence
  FROM launches l
  JOIN (FROM kernel_faults) USING (run, trace_id, event_id, name)
  JOIN (SELECT run, name, basis, shape AS own_shape, measured_ns FROM shapes) s USING (run, name, basis)
  WHERE own_shape IS NOT DISTINCT FROM shape
  GROUP BY run, finding, name, basis, shape
),
counted AS (
  SELECT *, sum(ns) OVER (PARTITION BY run, name) AS name_ns
  FROM (FROM shapes QUALIFY basis = 'timeline' OR NOT bool_or(basis = 'timeline') OVER (PARTITION BY run))
),
sources AS (
  SELECT c.*, coalesce(m.measured_name, c.name) AS measured_name,
    if(m.measured_name IS NULL, c.shape, m.measured_shape) AS measured_shape,
    if(m.measured_name IS NULL, c.basis, 'replay') AS measured_basis
  FROM counted c
  LEFT JOIN counter_matches m ON m.run = c.run AND m.name = c.name AND m.shape IS NOT DISTINCT FROM c.shape
)
SELECT
  s.run, finding, s.name,
  min(short_name) AS short_name,
  least(sum(saved_share * ns) / any_value(name_ns), 1) AS saved_share, -- The share of all its time that it could save.
  first(evidence ORDER BY saved_share * ns DESC, evidence) AS evidence, -- The figures of the launch with most to save.
  min(measured_name) AS measured_name, -- The kernel's name in kernel_faults.
  any_value(name_ns)::BIGINT AS total_ns, -- The kernel's time.
  any_value(s.basis) AS basis
FROM sources s
JOIN of_shapes o ON o.run = s.run AND o.name = s.measured_name AND o.basis = s.measured_basis
  AND o.shape IS NOT DISTINCT FROM s.measured_shape
-- A timeline's own grids say what a small one costs.
WHERE s.basis = 'replay' OR finding <> 'small_grid'
GROUP BY s.run, finding, s.name
