-- What did the end of each step wait for, stretch by stretch?
-- The chain of work and waits without which the step would have ended sooner. A step's stretches add up to its wall
-- time. The wait for other ranks is part of a collective.
-- grain: trace_id, pid, start_ns
-- check: duration_ns > 0
-- show: step, duration_ns, bound, name, op_name
SELECT
  s.run, s.trace_id, s.pid, s.rank, s.step, s.start_ns, s.duration_ns, bound, s.event_id,
  e.name, -- That event's name.
  coalesce(op_name, if(kind = 'operator', e.name, NULL)) AS op_name -- Its operator.
FROM _path s
LEFT JOIN events e USING (run, trace_id, event_id)
LEFT JOIN (
  SELECT run, trace_id, event_id, op_name FROM _work_origins
  UNION ALL
  SELECT run, trace_id, event_id, op_name FROM runtime_calls
) USING (run, trace_id, event_id)
