-- What are the rows of counted_runs, if only the chosen runs count? NULL chooses all.
CREATE MACRO _counted_runs(chosen) AS TABLE
WITH recorded AS (
  -- Two captures of one rank show the same GPU twice.
  SELECT run, count(DISTINCT (rank, device)) AS gpus FROM gpu_time GROUP BY run
)
SELECT job, run, time, hardware, gpus * ranks / ranks_present AS gpus, wall_ns
FROM run_profiles
JOIN run_jobs USING (run)
JOIN recorded USING (run)
WHERE basis = 'timeline' AND wall_ns > 0 AND job IS NOT NULL
  AND (chosen::VARCHAR[] IS NULL OR list_contains(chosen::VARCHAR[], run))
QUALIFY row_number() OVER (PARTITION BY job ORDER BY time DESC, length(run) DESC, run DESC) = 1
