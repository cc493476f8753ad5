-- What does each operator cost on the host and on the GPU?
-- GPU work counts once, for its innermost operator, so gpu_ns adds up to all GPU work; a NULL name holds
-- work without an operator. Backward work is also shown under the forward operator that it differentiates.
-- grain: trace_id, name
-- order: gpu_ns DESC NULLS LAST, self_ns DESC
-- start here: 7
WITH backward AS (
  SELECT w.run, w.trace_id, f.name, w.duration_ns
  FROM gpu_work w
  JOIN correlations c ON c.run = w.run AND c.trace_id = w.trace_id AND c.gpu_event_id = w.event_id
  JOIN events f ON f.run = c.run AND f.trace_id = c.trace_id AND f.event_id = c.forward_op_event_id
),
replayed AS (
  SELECT run, trace_id, pid, start_ns, start_ns + duration_ns AS end_ns
  FROM _captures c
  SEMI JOIN _graph_matches m ON m.run = c.run AND m.origin_trace_id = c.trace_id AND m.capture_id = c.capture_id
),
parts AS (
  SELECT run, trace_id, name, count(*) AS calls, sum(self_ns) AS self_ns
  FROM events e
  ANTI JOIN replayed c
    ON c.run = e.run AND c.trace_id = e.trace_id AND c.pid = e.pid AND e.start_ns BETWEEN c.start_ns AND c.end_ns
  WHERE kind = 'operator'
  GROUP BY ALL
  UNION ALL BY NAME
  SELECT run, trace_id, op_name AS name, count(*) AS gpu_events, sum(duration_ns) AS gpu_ns,
    nullif(count(DISTINCT (launch_id, op_event_id)) FILTER (launch_id IS NOT NULL AND op_event_id IS NOT NULL),
      0) AS calls
  FROM _work_origins
  GROUP BY ALL
  UNION ALL BY NAME
  SELECT run, trace_id, _without_numbers(name) AS name, sum(duration_ns) AS backward_gpu_ns FROM backward GROUP BY ALL
)
SELECT
  run,
  trace_id,
  name, -- The operator; an annotation in traces without operators.
  sum(calls)::BIGINT AS calls, -- Its events on the host, nested calls of itself included; in a graph, its replays and not its capture.
  sum(self_ns)::BIGINT AS self_ns, -- Its host time less that of its children.
  sum(gpu_events)::BIGINT AS gpu_events, -- Kernels, transfers and graph runs that it launched itself.
  sum(gpu_ns)::BIGINT AS gpu_ns, -- The sum of their durations.
  pct(sum(gpu_ns), sum(sum(gpu_ns)) OVER (PARTITION BY run, trace_id)) AS share_pct, -- Its share of the trace's GPU work.
  sum(backward_gpu_ns)::BIGINT AS backward_gpu_ns -- The GPU time of its backward pass, which gpu_ns counts under other operators.
FROM parts
GROUP BY run, trace_id, name
