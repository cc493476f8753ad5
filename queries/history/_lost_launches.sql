-- How many of each trace's launches have no GPU work, though earlier and later ones have?
-- The edges of a capture are left out, and so is all before the last capture of a graph, whose launches run nothing.
-- grain: trace_id
-- storage: summary
-- spans: one trace
WITH calls AS (
  SELECT run, trace_id, pid, event_id, start_ns, regexp_matches(name, 'EndCapture|GraphInstantiate') AS ends_capture
  FROM runtime_calls
  WHERE regexp_matches(name, 'Launch.*Kernel|GraphLaunch|EndCapture|GraphInstantiate')
),
linked AS (
  SELECT c.*, w.event_id IS NOT NULL AS has_work
  FROM calls c
  LEFT JOIN (SELECT DISTINCT run, trace_id, call_event_id AS event_id FROM correlations WHERE gpu_event_id IS NOT NULL) w
    USING (run, trace_id, event_id)
),
inside AS (
  FROM linked
  WINDOW process AS (PARTITION BY run, trace_id, pid)
  QUALIFY start_ns BETWEEN min(start_ns) FILTER (has_work) OVER process AND max(start_ns) FILTER (has_work) OVER process
    AND coalesce(start_ns > max(start_ns) FILTER (ends_capture) OVER process, true)
)
SELECT
  run,
  trace_id,
  pct(count(*) FILTER (NOT has_work), count(*)) AS lost_launches_pct -- The share of its launches that have no GPU work.
FROM inside
GROUP BY run, trace_id
