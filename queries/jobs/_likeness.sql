-- How alike is each variant of work to earlier ones?
-- A likeness runs from 0 to 1. It is the share of all their names that both have, where a name counts less the more
-- its calls differ. The limits were set on public traces; docs/comparing.md gives the rules in words.
-- grain: earlier, later
-- spans: all runs
WITH variants AS MATERIALIZED (
  SELECT number, v.time_ns, items FROM _variants v JOIN _run_work w ON w.run = v.first_run
),
items AS MATERIALIZED (
  SELECT number, unnest(items, recursive := true) FROM variants
),
counts AS (
  SELECT number, any_value(time_ns) AS time_ns, count(*) FILTER (aspect = 'kernel') AS kernels,
    count(*) FILTER (aspect = 'operator') AS operators, count(*) FILTER (aspect = 'class') AS classes
  FROM items JOIN variants USING (number)
  GROUP BY number
),
neighbours AS (
  SELECT lag(number) OVER (PARTITION BY aspect, name, value ORDER BY number) AS earlier, number AS later FROM items
),
candidates AS (
  -- All pairs would be too many. A variant is compared with the 16 before it, and with the 16 that were most often
  -- the last to have one of its items.
  SELECT unnest(range(greatest(number - 16, 1), number)) AS earlier, number AS later FROM variants
  UNION
  SELECT earlier, later
  FROM (SELECT earlier, later, count(*) AS items FROM neighbours WHERE earlier IS NOT NULL GROUP BY earlier, later)
  QUALIFY row_number() OVER (PARTITION BY later ORDER BY items DESC, earlier) <= 16
),
asked AS MATERIALIZED (
  SELECT earlier, later, aspect, name, value FROM candidates JOIN items ON number = later
),
shared AS (
  SELECT earlier, later, a.aspect, count(*) AS names,
    sum(CASE
      WHEN a.value IS NULL OR b.value IS NULL OR a.value = b.value THEN 1
      WHEN a.aspect IN ('shape', 'grid') THEN 0
      ELSE least(a.value, b.value) / greatest(a.value, b.value)
    END) AS alike
  FROM asked b JOIN items a ON a.number = earlier AND a.aspect = b.aspect AND a.name = b.name
  GROUP BY earlier, later, a.aspect
),
measured AS (
  SELECT earlier, later,
    coalesce(any_value(alike / (a.kernels + b.kernels - names)) FILTER (aspect = 'kernel'), 0) AS of_kernels,
    coalesce(any_value(alike / (a.operators + b.operators - names)) FILTER (aspect = 'operator'), 0) AS of_operators,
    coalesce(any_value(alike / (a.classes + b.classes - names)) FILTER (aspect = 'class'), 0) AS of_classes,
    -- An upgraded library may choose other grids for the same shapes, so shapes come first.
    any_value(alike / names) FILTER (aspect = 'shape' AND names >= least(3, greatest(a.operators, b.operators))) AS of_shapes,
    coalesce(of_shapes, any_value(alike / names) FILTER (aspect = 'grid' AND names >= 3), 1) AS of_sizes,
    coalesce(any_value(names >= least(a.kernels, b.kernels) / 2) FILTER (aspect = 'signature'), false) AS is_version,
    any_value(least(a.operators, b.operators)) AS fewer_operators,
    any_value(least(a.kernels, b.kernels)) AS fewer_kernels,
    any_value(greatest(a.kernels, b.kernels)) AS more_kernels,
    any_value(least(a.time_ns, b.time_ns) / nullif(greatest(a.time_ns, b.time_ns), 0)) AS of_time
  FROM shared JOIN counts a ON a.number = earlier JOIN counts b ON b.number = later
  GROUP BY earlier, later
),
judged AS (
  SELECT *,
    -- A few operators without shapes say little: many programs have only a range around their step.
    of_kernels >= 0.6
      OR of_operators >= 0.7 AND (fewer_operators >= 10 OR of_shapes IS NOT NULL OR more_kernels = 0) AS is_close,
    of_kernels >= 0.25 OR is_version OR CASE
      WHEN fewer_operators >= 3 THEN of_operators >= 0.5
      ELSE of_classes >= 0.8 AND fewer_kernels >= more_kernels / 2 AND coalesce(of_time, 0) >= 0.5
    END AS is_related
  FROM measured
)
SELECT
  earlier, -- The number of one variant.
  later, -- That of the other.
  CASE
    WHEN NOT is_close AND NOT is_related THEN 'other work'
    WHEN of_sizes < 0.5 THEN 'other sizes'
    WHEN is_close THEN 'same'
    ELSE 'related'
  END AS relation, -- same, related, other sizes or other work. Variants that share nothing have no row.
  of_kernels + of_operators + of_classes + of_sizes + coalesce(of_time, 0) / 2 AS score, -- The higher, the more alike.
  is_version, -- Whether they are replayed kernels with the same signatures.
  of_kernels, -- The likeness of their kernels.
  of_operators, -- Of their operators.
  of_classes, -- Of their classes of kernels.
  of_sizes -- The share of their common operators, or else kernels, that have the same sizes.
FROM judged
