-- Which runtime calls made the host wait for the GPU?
-- Syncs, and copies that return only when they are done: those that are not Async, and those into pageable memory.
-- ROCm carries out a small copy as a kernel, or on the host with no record at all, once the stream is empty.
-- grain: trace_id, event_id
-- order: duration_ns DESC
-- storage: temporary
-- show: name, duration_ns, op_name, step
WITH copies AS (
  SELECT run, trace_id, event_id, end_ns, kind = 'memcpy' AS is_copy, direction = 'DtoH'
    AND host_memory = 'pageable' AS is_staged
  FROM _transfers
  UNION ALL
  SELECT run, trace_id, event_id, end_ns, NOT regexp_matches(name, '(?i)fill|memset'), false FROM _kernels
    WHERE class = 'copy'
),
awaited AS (
  SELECT l.run, l.trace_id, l.call_event_id AS event_id,
    bool_or(is_copy AND t.end_ns <= call_end_ns
      AND (coalesce(is_staged, false) OR NOT regexp_matches(call_name, 'Async|Enqueue|Append')))
      AS has_waited
  FROM copies t
  JOIN _gpu_launches l ON l.run = t.run AND l.trace_id = t.trace_id AND l.gpu_event_id = t.event_id
  GROUP BY l.run, l.trace_id, l.call_event_id
)
SELECT run, trace_id, event_id, name, op_name, duration_ns, step, pid, tid, rank, start_ns, end_ns
FROM runtime_calls
LEFT JOIN awaited USING (run, trace_id, event_id)
WHERE class = 'sync'
  OR (class = 'copy' AND coalesce(has_waited, regexp_matches(name, '^hipMemcpy(WithStream|DtoH|HtoD)?$')))
