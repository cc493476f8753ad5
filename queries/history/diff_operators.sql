-- Which operators changed from one run to another, per step?
-- Largest first. The changes add up to that of the metric that tracewh diff compares.
CREATE MACRO diff_operators(before_run, after_run) AS TABLE
SELECT name, change_ns, change, before_ns, after_ns, before_calls, after_calls, renamed_from, kind, is_hidden
FROM _diff_groups([before_run], [after_run], 'operator')
