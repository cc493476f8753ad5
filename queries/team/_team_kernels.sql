-- What are the rows of team_kernels, if only the chosen runs count? NULL chooses all.
CREATE MACRO _team_kernels(chosen) AS TABLE
WITH by_job AS (
  SELECT job, name, min(class) AS class, sum(step_ns / wall_ns * gpus) AS gpus
  FROM _counted_runs(chosen)
  JOIN run_costs USING (run)
  WHERE kind = 'kernel'
  GROUP BY job, name
)
SELECT name, min(class) AS class, sum(gpus) AS gpus,
  pct(sum(gpus), (SELECT sum(gpus) FROM _counted_runs(chosen))) AS share_pct,
  list(job ORDER BY gpus DESC, job) AS jobs
FROM by_job
GROUP BY name
