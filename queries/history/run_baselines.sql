-- How does each run compare with the ten before it of the same job, hardware, ranks and basis?
-- A plain rolling baseline. It ignores other labels than job; tracewh check also selects by label and follows lasting changes.
-- grain: run, metric
-- order: metric
-- spans: all runs
SELECT
  run, time, metric, value,
  median(value) OVER earlier AS baseline, -- The median of those runs.
  1.4826 * mad(value) OVER earlier AS noise, -- Their spread, as a standard deviation from the MAD.
  pct(value - baseline, baseline) AS change_pct, -- The run against the baseline.
  count(*) OVER earlier AS baseline_runs, -- How many runs the baseline rests on.
  is_main, hardware, ranks, basis, job
FROM run_metrics
LEFT JOIN run_jobs USING (run)
WINDOW earlier AS (PARTITION BY job, metric, is_main, hardware, ranks, basis ORDER BY time, run
  ROWS BETWEEN 10 PRECEDING AND 1 PRECEDING)
