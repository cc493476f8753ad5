-- Which stretch of time does each step own, and what did it launch?
-- A step's window runs from the end of the previous step's last work, on host or GPU, to the end of its own.
-- The first begins when the GPU is free of earlier work. A server's wait for a request, of over 10 ms before a
-- prefill, is in no window. A process without steps has one window; one that only captures graphs has none.
-- grain: trace_id, pid, step
-- check: wall_ns >= 0
-- check: gpu_busy_ns <= gpu_span_ns * devices
-- storage: summary
-- stored as: step_windows
-- spans: one trace
WITH marked AS (
  SELECT run, trace_id, pid, rank, step, name, start_ns, host_ns, host_end_ns, source, phase, batch_size, tokens
  FROM steps
  UNION ALL BY NAME
  -- Helper processes, such as data loaders, have no window while another process drives the work.
  SELECT p.run, p.trace_id, p.pid, p.rank, p.start_ns, p.end_ns AS host_end_ns
  FROM processes p
  LEFT JOIN (SELECT DISTINCT run, trace_id, pid, true AS has_steps FROM steps) s
    ON s.run = p.run AND s.trace_id = p.trace_id AND s.pid IS NOT DISTINCT FROM p.pid
  QUALIFY has_steps IS NULL AND p.start_ns IS NOT NULL
    AND (gpu_events > 0 OR NOT bool_or(gpu_events > 0 OR has_steps IS NOT NULL) OVER (PARTITION BY p.run, p.trace_id))
),
launched AS (
  SELECT run, trace_id, pid, step, count(*) FILTER (kind = 'kernel') AS kernels, sum(added_step_ns) AS busy_ns,
    min(start_ns) AS first_ns, max(end_ns) AS last_ns, count(DISTINCT coalesce(device, -1)) AS devices
  FROM _gpu_coverage
  GROUP BY run, trace_id, pid, step
),
ended AS (
  SELECT m.*, l.* EXCLUDE (run, trace_id, pid, step), ready_at,
    count(l.busy_ns) OVER (PARTITION BY m.run, m.trace_id, m.pid) > 0 AS uses_gpu,
    max(greatest(m.host_end_ns, l.last_ns)) OVER in_order AS window_end_ns,
    row_number() OVER in_order AS position
  FROM marked m
  ANTI JOIN (FROM _captures WHERE is_alone) c ON c.run = m.run AND c.trace_id = m.trace_id AND c.pid = m.pid
  LEFT JOIN launched l ON l.run = m.run AND l.trace_id = m.trace_id
    AND l.pid IS NOT DISTINCT FROM m.pid AND l.step IS NOT DISTINCT FROM m.step
  LEFT JOIN _opening_edges e ON e.run = m.run AND e.trace_id = m.trace_id AND e.pid IS NOT DISTINCT FROM m.pid
  WINDOW in_order AS (PARTITION BY m.run, m.trace_id, m.pid ORDER BY m.start_ns ROWS UNBOUNDED PRECEDING)
),
begun AS (
  SELECT *, lag(window_end_ns, 1, start_ns) OVER (PARTITION BY run, trace_id, pid ORDER BY position) AS follows_ns,
    CASE
      WHEN position = 1 THEN greatest(start_ns, ready_at)
      WHEN phase = 'prefill' AND start_ns - follows_ns > 10_000_000 THEN start_ns
      ELSE follows_ns
    END AS window_start_ns
  FROM ended
)
SELECT
  run,
  trace_id,
  pid, -- The process.
  rank, -- Its rank in a distributed job.
  step, -- The step's number; NULL for the one window of a process without steps.
  name, -- The name of the step's range.
  position, -- The step's place in its process, from 1.
  window_start_ns, -- The end of the previous step's work; for the first step, when it began and the GPU was free.
  window_end_ns, -- The end of its last work, on host or GPU, or of an earlier step's if that is later.
  window_end_ns - window_start_ns AS wall_ns, -- The length of its window: the time that the step really took.
  host_ns, -- The duration of its range on the host.
  coalesce(kernels, 0) AS kernels, -- Kernels that it launched.
  if(uses_gpu, coalesce(busy_ns, 0), NULL)::BIGINT AS gpu_busy_ns, -- The union, per device, of the GPU work that it launched; NULL if no step launched any.
  last_ns - first_ns AS gpu_span_ns, -- From the first start to the last end of the GPU work that it launched.
  first_ns AS gpu_start_ns, -- The first start of the GPU work that it launched.
  coalesce(devices, 0) AS devices, -- How many GPUs it launched work on.
  source, -- How the step was found: pattern, marker or inferred.
  phase, -- Its kind; see steps.
  batch_size, -- The requests that it serves.
  tokens, -- The tokens that it processes.
  window_start_ns - follows_ns AS before_ns -- The time before its window that is in no step: the capture's edge, or a wait for a request.
FROM begun
