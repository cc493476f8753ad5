-- What is a typical step of each batch made of?
-- As in _parts, they add up to its wall time. A run that was pruned before there was this summary has no rows.
-- grain: run, phase, batch_size, token_band, kind, name, op_name
-- storage: summary
-- empty without: _batch_steps
WITH steps AS (
  SELECT *, 1 / count(*) OVER (PARTITION BY run, phase, batch_size, token_band) AS weight
  FROM _batch_steps
  WHERE is_central AND compute_ns IS NOT NULL
),
wholes AS (
  SELECT run, phase, batch_size, token_band, avg(compute_ns) AS compute_ns, avg(exposed_comm_ns) AS exposed_comm_ns,
    avg(exposed_copy_ns) AS exposed_copy_ns, avg(idle_ns) AS idle_ns
  FROM steps
  GROUP BY ALL
),
summed AS (
  SELECT s.run, phase, batch_size, token_band, name, op_name, any_value(class) AS class, sum(weight / gpus) AS calls,
    sum(duration_ns * weight / gpus) AS step_ns, sum(solo_ns * weight / gpus) AS solo_ns
  FROM _timed_kernels k
  JOIN steps s ON s.run = k.run AND s.trace_id = k.trace_id AND s.pid IS NOT DISTINCT FROM k.pid AND s.step = k.step
  WHERE class IS DISTINCT FROM 'copy'
  GROUP BY s.run, phase, batch_size, token_band, name, op_name
),
costs AS (
  SELECT run, phase, batch_size, token_band, name, op_name, class, calls,
    exposed_comm_ns / nullif(sum(step_ns) FILTER (class = 'communication')
      OVER (PARTITION BY run, phase, batch_size, token_band), 0) AS exposed,
    if(class = 'communication', step_ns * exposed, step_ns) AS part_ns,
    if(class = 'communication', part_ns, solo_ns) AS solo_ns
  FROM summed
  JOIN wholes USING (run, phase, batch_size, token_band)
),
rest AS (
  SELECT run, phase, batch_size, token_band, unnest(['idle', 'copies', 'overlap']) AS name,
    unnest([idle_ns, exposed_copy_ns, compute_ns + exposed_comm_ns - listed_ns]) AS part_ns
  FROM wholes
  JOIN (SELECT run, phase, batch_size, token_band, sum(part_ns) AS listed_ns FROM costs GROUP BY ALL)
    USING (run, phase, batch_size, token_band)
)
SELECT
  run, phase, batch_size, token_band,
  'kernel' AS kind, -- kernel, or time for the parts idle, copies and overlap.
  name, -- The kernel's or the part's name.
  op_name, -- Its operator, or the part's name.
  class, -- Its class, or the part's name.
  calls, -- How often it runs in a typical step.
  part_ns AS step_ns, -- Its part of the step.
  solo_ns -- The part of that in which no other compute ran beside it.
FROM costs
WHERE part_ns IS NOT NULL
UNION ALL
SELECT run, phase, batch_size, token_band, 'time', name, name, name, NULL, part_ns, part_ns
FROM rest
WHERE abs(part_ns) >= 2
