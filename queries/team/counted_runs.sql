-- Which run stands for each job in team_kernels and team_findings, and with how many GPUs?
-- The latest that has a timeline of GPU work. So a job counts once, however often it is profiled.
-- grain: job
-- order: gpus DESC, job
-- spans: all runs
WITH recorded AS (
  -- Two captures of one rank show the same GPU twice.
  SELECT run, count(DISTINCT (rank, device)) AS gpus FROM gpu_time GROUP BY run
)
SELECT
  job, -- The job, as in run_jobs.
  run, -- Its latest run with a timeline of GPU work.
  time, -- When that ran (UTC).
  hardware, -- The names of its GPUs.
  gpus * ranks / ranks_present AS gpus, -- The job's GPUs. Ranks that were not captured are taken to have as many as the others.
  wall_ns -- The wall time of a typical step; of the whole trace if it has no steps.
FROM run_profiles
JOIN run_jobs USING (run)
JOIN recorded USING (run)
WHERE basis = 'timeline' AND wall_ns > 0 AND job IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY job ORDER BY time DESC, length(run) DESC, run DESC) = 1
