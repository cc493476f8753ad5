-- Which job is each run of?
-- A label `job` names it. Other runs are told apart by their operators, kernels and sizes, and such a job is named
-- after its first runs, without dates and numbers. That name can change when runs are removed; a label's does not.
-- grain: run
-- order: job
-- spans: all runs
WITH placed AS MATERIALIZED (
  SELECT run, time, nullif(labels['job'], '') AS label, line, is_successor FROM runs LEFT JOIN _run_lineage USING (run)
),
firsts AS (
  SELECT line, min_by(run, (time, length(run), run), 6) AS runs, runs[1] AS first_run,
    list_transform(list_zip(runs[:-2], runs[2:]), lambda pair: nullif(_common_words(pair[1], pair[2]), '')) AS shared,
    if(len(runs) = 1, first_run, list_mode(shared)) AS name
  FROM placed
  WHERE label IS NULL AND line IS NOT NULL
  GROUP BY line
),
names AS (
  SELECT line,
    if(name IS NULL OR count(*) OVER (PARTITION BY name) > 1 OR name IN (SELECT label FROM placed WHERE label IS NOT NULL),
      'like ' || first_run, name) AS name
  FROM firsts
)
SELECT
  run,
  coalesce(label, name) AS job, -- The job's name. NULL if the run has no label and recorded no kernel or operator.
  CASE
    WHEN label IS NOT NULL THEN 'label'
    WHEN is_successor THEN 'succession'
    WHEN line IS NOT NULL THEN 'work'
  END AS known_by -- label; work, if by what it runs; or succession, if it runs related work in the place of the job's.
FROM placed
LEFT JOIN names USING (line)
