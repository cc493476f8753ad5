-- What did each launch of a graph run, and how long did it take?
-- grain: trace_id, event_id
-- check: busy_ns <= span_ns
WITH launched AS (
  SELECT w.run, w.trace_id, call_event_id, w.kind, w.start_ns, w.end_ns, added_launch_ns
  FROM _gpu_coverage w
  JOIN _gpu_launches l ON l.run = w.run AND l.trace_id = w.trace_id AND l.gpu_event_id = w.event_id
  WHERE call_name LIKE '%GraphLaunch%'
)
SELECT
  r.run, r.trace_id, r.event_id, r.name, r.op_name, r.step,
  r.duration_ns AS call_ns, -- The call's duration.
  CASE WHEN count(w.kind) = 0 THEN 'nothing' WHEN bool_or(w.kind = 'graph') THEN 'graph' ELSE 'nodes' END AS recorded, -- nodes, graph (only as a whole) or nothing.
  if(recorded = 'nodes', count(*) FILTER (w.kind = 'kernel'), NULL) AS kernels, -- Kernels that it ran, if they were recorded.
  sum(w.added_launch_ns)::BIGINT AS busy_ns, -- The union of its work.
  max(w.end_ns) - min(w.start_ns) AS span_ns -- From the first start to the last end of its work.
FROM runtime_calls r
LEFT JOIN launched w ON w.run = r.run AND w.trace_id = r.trace_id AND w.call_event_id = r.event_id
WHERE r.name LIKE '%GraphLaunch%'
GROUP BY r.run, r.trace_id, r.event_id, r.name, r.op_name, r.step, r.duration_ns
