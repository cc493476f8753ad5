-- Which jobs are there?
-- A job is the runs that do the same work, or that have the same label `job`; see run_jobs. Runs of which
-- neither is known share the row whose job is NULL.
-- grain: job
-- order: last_time DESC
-- show: job, runs, last_run, last_time, hardware, is_labelled, labels
-- spans: all runs
SELECT
  job,
  count(*) AS runs, -- How many runs it has.
  arg_max(run, (time, length(run), run)) AS last_run, -- Its latest run.
  max(time) AS last_time, -- When that ran (UTC).
  arg_min(run, (time, length(run), run)) AS first_run, -- Its earliest run.
  string_agg(DISTINCT hardware, ', ' ORDER BY hardware) AS hardware, -- The GPUs that it has run on.
  coalesce(bool_or(known_by = 'label'), false) AS is_labelled, -- Whether a label names it. If not, it was inferred from what it runs.
  _shared_labels(list(labels)) AS labels -- The labels that all its runs share.
FROM run_jobs
JOIN run_profiles USING (run)
GROUP BY job
