-- Where does the time of each of a server's steps go, and how much of each part is needed?
-- For prefill, decode and mixed steps. The parts add up to the step's wall time.
-- grain: trace_id, pid, step, part
-- check: floor_ns <= time_ns
-- show: step, phase, part, time_ns, floor_ns, covered_pct
-- storage: summary
-- empty without: _step_windows WHERE phase IN ('prefill', 'decode', 'mixed')
WITH served AS (
  SELECT run, trace_id, pid, rank, step, phase, greatest(devices, 1) AS devices
  FROM _step_windows
  WHERE phase IN ('prefill', 'decode', 'mixed')
),
spent AS (
  SELECT run, trace_id, pid, step,
    sum(if(state = 'communication', duration_ns, 0)) AS communication_ns,
    sum(if(state = 'idle' AND cause <> 'queued', duration_ns, 0)) AS host_ns,
    sum(duration_ns) - communication_ns - host_ns AS work_ns
  FROM time_ledger
  SEMI JOIN served USING (run, trace_id, pid, step)
  GROUP BY run, trace_id, pid, step
),
large AS (
  SELECT run, trace_id, o.pid, o.step,
    sum(if(coalesce(family IN ('matmul', 'convolution'), false) OR class IN ('matmul', 'convolution'), added_compute_ns, 0))
      AS weights_ns,
    sum(if(coalesce(family = 'attention', class = 'attention') AND class NOT IN ('matmul', 'convolution'),
      added_compute_ns, 0)) AS cache_ns
  FROM (FROM _work_origins SEMI JOIN served USING (run, trace_id, pid, step)) o
  JOIN _coverage USING (run, trace_id, event_id)
  JOIN (SELECT run, trace_id, event_id, class FROM kernels) USING (run, trace_id, event_id)
  GROUP BY run, trace_id, o.pid, o.step
),
parts AS (
  SELECT run, trace_id, pid, step, least(coalesce(weights_ns, 0), work_ns) AS of_weights,
    least(coalesce(cache_ns, 0), work_ns - of_weights) AS of_cache,
    unnest(['weights', 'cache', 'small kernels', 'communication', 'host']) AS part,
    unnest([of_weights, of_cache, work_ns - of_weights - of_cache, communication_ns, host_ns]) AS ns
  FROM spent
  LEFT JOIN large USING (run, trace_id, pid, step)
)
SELECT
  run, trace_id, pid, rank, step, phase,
  part, -- weights: matrix products and experts. cache: attention. small kernels: other kernels, copies and the gaps between queued work. communication: what no compute hid. host: other idle time.
  round(ns / devices)::BIGINT AS time_ns, -- The time that it takes.
  if(part IN ('communication', 'host') OR ns = 0, 0, round(if(floor_ns > ns, ns, floor_ns) / devices))::BIGINT AS floor_ns, -- The least that its work with a model needs; 0 for communication and the host, and NULL if none has a model.
  if(part IN ('communication', 'host') OR ns = 0, NULL, least(pct(coalesce(modelled_ns, 0), ns), 100)) AS covered_pct -- The share of its time that has a model.
FROM parts
JOIN served USING (run, trace_id, pid, step)
LEFT JOIN _step_needs USING (run, trace_id, pid, step, part)
