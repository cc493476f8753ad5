-- Which kernel executions left most of the GPU without a block?
-- Those of 20 µs or more with blocks for under half of the multiprocessors. Shorter ones are bound by
-- latency, and the kernels of communication and copies are small by design.
-- grain: trace_id, event_id
-- check: lost_ns <= duration_ns
-- order: duration_ns DESC
WITH compute AS NOT MATERIALIZED (
  FROM _kernels WHERE coalesce(class NOT IN ('communication', 'copy'), true)
),
small AS (
  SELECT k.run, k.trace_id, event_id, k.name, short_name, op_name, basis, step, k.device, start_ns, end_ns, duration_ns,
    blocks, coalesce(k.sm_count, d.sm_count) AS sm_count
  FROM compute k
  LEFT JOIN devices d ON d.run = k.run AND d.trace_id = k.trace_id AND d.device IS NOT DISTINCT FROM k.device
  WHERE duration_ns >= 20_000 AND blocks BETWEEN 1 AND (coalesce(k.sm_count, d.sm_count) - 1) // 2
),
neighbours AS (
  SELECT run, trace_id, event_id,
    max(end_ns) OVER (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before_ns,
    lead(start_ns) OVER in_order AS after_ns
  FROM compute
  SEMI JOIN (SELECT DISTINCT run, trace_id FROM small) USING (run, trace_id)
  WINDOW in_order AS (PARTITION BY run, trace_id, device ORDER BY start_ns, event_id)
)
SELECT
  run, trace_id, event_id, short_name, op_name, blocks,
  sm_count, -- The multiprocessors that it could run on.
  duration_ns,
  if(start_ns IS NULL, NULL, beyond(start_ns, least(end_ns, after_ns), before_ns) * (sm_count - blocks) // sm_count)
    AS lost_ns, -- The time that it ran with no other compute, times the share of multiprocessors left empty; NULL for a replay.
  step, device, start_ns, basis, name
FROM small
JOIN neighbours USING (run, trace_id, event_id)
