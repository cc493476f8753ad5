-- Which different kinds of work do the runs do? They are numbered in the order in which they first ran.
-- grain: variant
-- spans: all runs
SELECT
  variant,
  row_number() OVER (ORDER BY min((time, length(run), run))) AS number, -- Its place in that order.
  arg_min(run, (time, length(run), run)) AS first_run, -- The first run that did it.
  median(time_ns) AS time_ns -- How long it usually takes.
FROM (SELECT run, variant, time_ns FROM _run_work WHERE variant IS NOT NULL)
JOIN runs USING (run)
GROUP BY variant
