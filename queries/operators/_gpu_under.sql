-- How much GPU work was launched inside each host range of one kind whose name matches a regular expression?
-- Work counts for every range around its launch, on the launch's thread and on the one that waits for autograd's; a
-- graph's also for those around its captured launch. Backward work counts too, in a column of its own, for the
-- ranges around its forward operator.
CREATE MACRO _gpu_under(wanted_kind, name_pattern) AS TABLE
WITH ranges AS (
  SELECT run, trace_id, pid, tid, start_ns AS time_ns, duration_ns AS length_ns, event_id,
    _without_numbers(name) AS name, step, self_ns
  FROM events
  WHERE kind = wanted_kind AND regexp_matches(events.name, name_pattern) AND start_ns IS NOT NULL
    AND duration_ns IS NOT NULL
),
work AS (
  SELECT w.run, w.trace_id, l.pid, l.tid, l.call_start_ns, l.forward_op_event_id, w.start_ns, w.end_ns, w.duration_ns
  FROM gpu_work w
  JOIN _gpu_launches l ON l.run = w.run AND l.trace_id = w.trace_id AND l.gpu_event_id = w.event_id
  SEMI JOIN (SELECT DISTINCT run, trace_id FROM ranges) r ON r.run = w.run AND r.trace_id = w.trace_id
),
moments AS (
  FROM ranges
  UNION ALL BY NAME
  SELECT run, trace_id, pid, tid, time_ns + greatest(length_ns, 1) AS time_ns, event_id AS closed_id FROM ranges
  UNION ALL BY NAME
  SELECT run, trace_id, pid, unnest(if(caller_tid IS NULL, [tid], [tid, caller_tid])) AS tid, call_start_ns AS time_ns,
    duration_ns AS work_ns, start_ns AS work_start_ns, end_ns AS work_end_ns
  FROM work
  LEFT JOIN _autograd_threads USING (run, trace_id, pid, tid)
  WHERE call_start_ns IS NOT NULL
  UNION ALL BY NAME
  SELECT c.run, c.trace_id, c.pid, c.tid, c.start_ns AS time_ns, w.duration_ns AS work_ns
  FROM _graph_matches m
  JOIN gpu_work w USING (run, trace_id, event_id)
  JOIN runtime_calls c ON c.run = m.run AND c.trace_id = m.origin_trace_id AND c.event_id = m.origin_id
  UNION ALL BY NAME
  SELECT f.run, f.trace_id, f.pid, f.tid, f.start_ns AS time_ns, w.duration_ns AS backward_ns
  FROM work w
  JOIN events f ON f.run = w.run AND f.trace_id = w.trace_id AND f.event_id = w.forward_op_event_id
  WHERE f.start_ns IS NOT NULL
),
placed AS (
  -- A frame of rows, from a range's start to its end, is several times as fast as one of time.
  SELECT *, row_number() OVER (PARTITION BY run, trace_id, pid, tid ORDER BY time_ns,
    coalesce(event_id, closed_id) NULLS LAST) AS place
  FROM moments
),
covered AS (
  SELECT p.*, count(work_ns) OVER inside AS gpu_events, sum(work_ns) OVER inside AS gpu_ns, sum(backward_ns)
    OVER inside AS backward_gpu_ns,
    min(work_start_ns) OVER inside AS gpu_start_ns, max(work_end_ns) OVER inside AS gpu_end_ns
  FROM placed p
  LEFT JOIN (SELECT run, trace_id, closed_id AS event_id, place AS end_place FROM placed
    WHERE closed_id IS NOT NULL) USING (run, trace_id, event_id)
  WINDOW inside AS (
    PARTITION BY run, trace_id, pid, tid ORDER BY place ROWS BETWEEN CURRENT ROW
      AND coalesce(end_place - place, 0) FOLLOWING
  )
)
SELECT
  run, -- The run.
  trace_id, -- The trace.
  event_id, -- The range's row in events.
  name, -- Its name, without sequence numbers.
  pid, -- Its process.
  step, -- The step in which it began.
  length_ns AS host_ns, -- Its duration on the host.
  self_ns, -- That less the time of its children.
  gpu_events, -- Kernels, transfers and graph runs launched inside it.
  coalesce(gpu_ns, 0)::BIGINT AS gpu_ns, -- The sum of their durations.
  gpu_start_ns, -- Their first start.
  gpu_end_ns, -- Their last end.
  backward_gpu_ns::BIGINT AS backward_gpu_ns, -- The GPU time of the backward pass of operators inside it.
  coalesce(max(time_ns + length_ns) OVER (
    PARTITION BY run, trace_id, pid, tid, name ORDER BY time_ns, length_ns DESC,
      event_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ) < time_ns + greatest(length_ns, 1), true) AS is_outermost -- Whether no range of the same name is around it. Sum only these.
FROM covered
WHERE event_id IS NOT NULL
