-- Which waits for the GPU only open a capture, as a harness's does before it starts its clock?
-- Those that end before their process has launched or copied anything, or before its first step begins.
-- grain: trace_id, event_id
-- storage: summary
-- spans: one trace
-- empty without: blocking_calls
WITH beginnings AS (
  SELECT run, trace_id, pid, max(start_ns) AS begins_ns
  FROM (
    SELECT run, trace_id, pid, first_start_ns AS start_ns FROM _launching_threads
    UNION ALL
    SELECT run, trace_id, pid, min(start_ns) FROM steps GROUP BY run, trace_id, pid
  )
  GROUP BY run, trace_id, pid
)
SELECT run, trace_id, event_id, pid, start_ns, end_ns
FROM blocking_calls
JOIN beginnings USING (run, trace_id, pid)
WHERE end_ns <= begins_ns
