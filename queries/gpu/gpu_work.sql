-- What ran on each GPU, and when?
-- Kernels, transfers and whole graph runs whose times are known and can be true. Never annotations, syncs or replays.
-- grain: trace_id, event_id
-- check: duration_ns >= 0
-- storage: temporary
-- show: name, duration_ns, activity, step, op_name
SELECT
  run,
  trace_id,
  event_id, -- Its row in events.
  'kernel' AS kind, -- kernel, memcpy, memset or graph.
  if(class IN ('communication', 'copy'), class, 'compute') AS activity, -- compute, communication or copy.
  name, -- Its name.
  pid,
  rank,
  device,
  stream,
  start_ns, -- Start on the trace's own clock.
  end_ns,
  duration_ns,
  op_name,
  step,
  op_event_id
FROM kernels
WHERE end_ns IS NOT NULL AND time_fault IS NULL
UNION ALL
SELECT run, trace_id, event_id, kind, 'copy', name, pid, rank, device, stream, start_ns, end_ns, duration_ns,
  op_name, step, op_event_id
FROM transfers
WHERE end_ns IS NOT NULL AND time_fault IS NULL
UNION ALL
SELECT run, trace_id, event_id, 'graph', 'compute', name, pid, rank, device, stream, start_ns, end_ns, duration_ns,
  op_name, step, op_event_id
FROM graph_runs
WHERE end_ns IS NOT NULL AND time_fault IS NULL
