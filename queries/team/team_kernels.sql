-- Which kernels take the most GPU time across all jobs?
-- A profile does not say for how long its job runs, so all jobs are taken to run all the time. A kernel that takes a
-- quarter of the step of a job on 8 GPUs then occupies 2 GPUs. Each job counts once, with its run in counted_runs, and
-- with its main phase. Kernels that overlap each count in full, and a collective's time includes its waiting.
-- grain: name
-- order: gpus DESC
-- spans: all runs
WITH counted AS MATERIALIZED (
  FROM counted_runs
),
by_job AS (
  SELECT job, name, min(class) AS class, sum(step_ns / wall_ns * gpus) AS gpus
  FROM counted
  JOIN run_costs USING (run)
  WHERE kind = 'kernel'
  GROUP BY job, name
)
SELECT
  name, -- The kernel.
  min(class) AS class, -- Its class, such as matmul.
  sum(gpus) AS gpus, -- The GPUs that it occupies: its share of each job's step, times that job's GPUs.
  pct(sum(gpus), (SELECT sum(gpus) FROM counted)) AS share_pct, -- That as a share of all jobs' GPUs.
  list(job ORDER BY gpus DESC, job) AS jobs -- The jobs that run it, those in which it occupies most first.
FROM by_job
GROUP BY name
