-- Which runs are of one job, by what they run?
-- Each variant joins the earlier one that is most like it, if they are the same work: that makes families. A family
-- then continues a related one if it took that one's place, as after an upgrade that renames most kernels. Families
-- that take turns are different jobs.
-- grain: run
-- spans: all runs
WITH RECURSIVE likeness AS MATERIALIZED (
  FROM _likeness WHERE relation IN ('same', 'related')
),
placed AS MATERIALIZED (
  -- Versions of a kernel that were copied together have one time, and follow one another by name.
  SELECT run, number,
    time + to_microseconds(if(is_replay, number, 0)) AS time
  FROM runs
  JOIN (SELECT run, variant, is_replay FROM _run_work) USING (run)
  JOIN _variants USING (variant)
),
parents AS MATERIALIZED (
  SELECT later AS number, first(earlier ORDER BY score DESC, earlier) AS parent
  FROM likeness WHERE relation = 'same' GROUP BY later
),
families AS (
  SELECT DISTINCT number, number AS family FROM placed ANTI JOIN parents USING (number)
  UNION ALL
  SELECT p.number, family FROM families f JOIN parents p ON p.parent = f.number
),
spans AS MATERIALIZED (
  SELECT family, min(time) AS first_time, max(time) AS last_time, list(time) AS times
  FROM placed JOIN families USING (number)
  GROUP BY family
),
related AS (
  SELECT later AS family, f.family AS predecessor, max(score) AS score, if(bool_or(is_version), 1, 3) AS least_runs
  FROM likeness JOIN families f ON f.number = earlier SEMI JOIN spans s ON s.family = later
  GROUP BY later, f.family
),
claims AS MATERIALIZED (
  SELECT r.*, own.first_time, own.last_time
  FROM related r JOIN spans own USING (family) JOIN spans old ON old.family = predecessor
  WHERE len(list_filter(old.times, lambda t: t < own.first_time)) >= least_runs
    AND len(list_filter(old.times, lambda t: t BETWEEN own.first_time AND own.last_time)) = 0
  QUALIFY row_number() OVER (PARTITION BY r.family ORDER BY score DESC, predecessor) = 1
),
successors AS MATERIALIZED (
  -- Of two that run side by side, only the one that is more alike continues the job.
  FROM claims c
  ANTI JOIN claims rival ON rival.predecessor = c.predecessor
    AND rival.first_time <= c.last_time AND c.first_time <= rival.last_time AND c.first_time < c.last_time
    AND rival.first_time < rival.last_time AND (rival.score, c.family) > (c.score, rival.family)
),
lines AS (
  SELECT family, family AS line FROM spans ANTI JOIN successors USING (family)
  UNION ALL
  SELECT s.family, line FROM lines l JOIN successors s ON s.predecessor = l.family
)
SELECT
  run,
  line, -- The number of the first variant of its job.
  family <> line AS is_successor -- Whether it is of that job only as it took the place of a related one.
FROM placed
JOIN families USING (number)
JOIN lines USING (family)
