-- Which call, function or range of the host owns each cause of the GPUs' idle time?
-- Idle slices are cut wherever the host enters or leaves a function or range. All idle time has a row, so the rows of
-- a cause add up to it; those without a name are what nothing that was recorded explains.
-- grain: run, cause, call, activity
-- order: ns DESC
-- storage: summary
-- pending: 'not_computed' AS cause
-- empty without: _slices
WITH idle AS (
  SELECT run, trace_id, pid, device, step, cause, start_ns, start_ns + duration_ns AS end_ns,
    cause IN ('host_late', 'host_busy', 'sync', 'data_loading', 'allocation', 'module_load', 'pageable_copy') AS is_host
  FROM _slices
  WHERE state = 'idle'
),
activities AS (
  FROM _host_activities
),
pieces AS (
  -- A piece begins with a slice, or where the host's activity changes inside one.
  SELECT i.run, i.trace_id, i.pid, i.device, step, cause, i.start_ns, least(i.end_ns, a.end_ns) - i.start_ns AS ns,
    a.name AS activity
  FROM (FROM idle WHERE is_host) i
  ASOF LEFT JOIN activities a ON a.run = i.run AND a.trace_id = i.trace_id AND a.pid = i.pid
    AND a.device IS NOT DISTINCT FROM i.device AND i.start_ns >= a.start_ns
  UNION ALL
  SELECT i.run, i.trace_id, i.pid, i.device, step, cause, a.start_ns, least(i.end_ns, a.end_ns) - a.start_ns, a.name
  FROM activities a
  ASOF JOIN (FROM idle WHERE is_host) i ON a.run = i.run AND a.trace_id = i.trace_id AND a.pid = i.pid
    AND a.device IS NOT DISTINCT FROM i.device AND a.start_ns > i.start_ns
  WHERE a.start_ns < i.end_ns
),
stalls AS (
  -- Of nested stalls, the outermost.
  SELECT run, trace_id, pid, cause, start_ns, regexp_replace(name, '[ #]\d+$', '') AS name
  FROM _host_stalls
  QUALIFY coalesce(end_ns > max(end_ns) OVER (PARTITION BY run, trace_id, pid, cause
    ORDER BY start_ns, end_ns DESC, event_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true)
),
by_step AS (
  SELECT run, trace_id, pid, device, step, cause, call, activity, sum(ns) AS ns
  FROM (
    SELECT p.*, s.name AS call
    FROM pieces p
    ASOF LEFT JOIN stalls s
      ON s.run = p.run AND s.trace_id = p.trace_id AND s.pid = p.pid AND s.cause = p.cause AND p.start_ns >= s.start_ns
    UNION ALL BY NAME
    SELECT run, trace_id, pid, device, step, cause, end_ns - start_ns AS ns FROM idle WHERE NOT is_host
  )
  GROUP BY ALL
),
in_findings AS (
  SELECT DISTINCT run, trace_id, pid, device, step, gpus, weight, is_typical FROM _step_ledger
),
in_typical_step AS (
  SELECT f.run, f.trace_id, f.pid, step, weight / gpus / count(*) OVER (PARTITION BY f.run, f.trace_id, f.pid) AS share
  FROM _step_flags f
  JOIN _run_processes p ON p.run = f.run AND p.trace_id = f.trace_id AND p.pid IS NOT DISTINCT FROM f.pid
    AND p.phase IS NOT DISTINCT FROM f.phase
  WHERE is_central
)
SELECT
  b.run,
  cause, -- See slice_causes.
  coalesce(call, activity) AS name, -- What to look at: the call if there is one, or else the activity.
  call, -- The sync, the loader's range or another stall that gives the time this cause.
  activity, -- The function, with its file and line, or the range that the host was in; for a sync, mostly after it.
  round(round(coalesce(sum(b.ns * weight / gpus), 0), 3))::BIGINT AS ns, -- Its part of the finding's cost, on the same steps and GPUs.
  round(round(coalesce(sum(b.ns / gpus), 0), 3))::BIGINT AS all_ns, -- The same over all steps, with warm-up and slow ones.
  round(round(greatest(sum(b.ns * (is_typical::INTEGER - weight) / gpus), 0), 3))::BIGINT AS slow_ns, -- What slow steps spend on it beyond a typical one.
  round(round(coalesce(sum(b.ns * t.share), 0), 3))::BIGINT AS step_ns -- Its part of a typical step's idle time.
FROM by_step b
LEFT JOIN in_findings f ON f.run = b.run AND f.trace_id = b.trace_id AND f.pid IS NOT DISTINCT FROM b.pid
  AND f.device IS NOT DISTINCT FROM b.device AND f.step IS NOT DISTINCT FROM b.step
LEFT JOIN in_typical_step t ON t.run = b.run AND t.trace_id = b.trace_id AND t.pid IS NOT DISTINCT FROM b.pid
  AND t.step IS NOT DISTINCT FROM b.step
GROUP BY b.run, cause, call, activity
