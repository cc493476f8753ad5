-- Why did the idle time of a typical step change from one run to another?
-- By cause, and by the call and the function or range of the host that owns it. Largest change first; the changes add
-- up to that of idle time. A function whose line has moved is still the same.
CREATE MACRO diff_idle(before_run, after_run) AS TABLE
WITH sides AS (
  SELECT cause, call, regexp_replace(activity, ' \((?:.*/)?([^/]+):\d+\)$', ' \1') AS place,
    first(activity ORDER BY run <> after_run, step_ns DESC, activity) AS activity,
    sum(if(run = before_run, step_ns, 0))::BIGINT AS before_ns, sum(if(run = after_run, step_ns, 0))::BIGINT AS after_ns
  FROM _host_owners
  WHERE run IN (before_run, after_run)
  GROUP BY cause, call, place
)
SELECT
  cause, -- See slice_causes.
  -- The call, and the function or range; NULL where nothing that was recorded names it.
  CASE
    WHEN call IS NULL OR activity IS NULL OR call = activity THEN coalesce(call, activity)
    WHEN cause = 'sync' THEN activity || ', after ' || call
    ELSE call || ' in ' || activity
  END AS name,
  after_ns - before_ns AS change_ns, -- The difference.
  before_ns, -- Its idle time per step before.
  after_ns -- Its idle time per step after.
FROM sides
WHERE before_ns > 0 OR after_ns > 0
ORDER BY abs(change_ns) DESC, cause, name
