-- What changed between two lists of runs, by 'kernel', 'operator' or 'class'?
-- Means over each list, largest first. The changes add up to that of the metric that tracewh diff compares. Kernels
-- whose generated suffix changed are paired.
CREATE MACRO _diff_groups(before_runs, after_runs, level) AS TABLE
SELECT
  name, change_ns, change, before_ns, after_ns, before_calls, after_calls, renamed_from, kind, is_hidden
FROM _diff(before_runs, after_runs, level, '', _diff_metric(before_runs, after_runs))
