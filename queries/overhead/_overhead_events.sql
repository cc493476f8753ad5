-- Whose cost is each event that the profiler files under overhead?
-- grain: trace_id, event_id
SELECT
  run, trace_id, event_id, name, pid, start_ns, end_ns, duration_ns,
  CASE
    WHEN regexp_matches(name, '(?i)module load|function load|compiler') THEN 'module_load'
    WHEN NOT regexp_matches(name, '(?i)command buffer full') THEN 'profiler_overhead'
  END AS cause -- profiler_overhead; module_load, which the job pays unprofiled too; NULL for waiting on a full queue.
FROM events
WHERE kind = 'overhead'
