-- What share of its GPUs' peak arithmetic and bandwidth does each step use, and what is its floor?
-- MFU counts matrix products, convolutions and attention, each against the peak of its own type. HFU also counts
-- what a checkpoint computes again. Work without a model counts as none, so read it beside covered_pct.
-- The floor and the bandwidth are NULL where under half of the step's compute has a model, and a peak.
-- grain: trace_id, pid, step
-- check: mfu_pct BETWEEN 0 AND 100
-- check: bandwidth_pct BETWEEN 0 AND 100
-- check: hfu_pct BETWEEN mfu_pct AND 100
-- storage: summary
-- keywords: MFU, HFU, utilisation, utilization
WITH work AS (
  SELECT run, trace_id, pid, step, sum(duration_ns) AS all_ns, sum(duration_ns) FILTER (activity = 'compute') AS computing_ns,
    sum(duration_ns) FILTER (coalesce(flop, bytes) IS NOT NULL) AS covered_ns,
    sum(duration_ns) FILTER (family = 'attention' AND coalesce(flop, bytes) IS NOT NULL) AS covered_attention_ns
  FROM _work_origins
  GROUP BY run, trace_id, pid, step
),
floors AS (
  SELECT run, trace_id, pid, step, sum(modelled_ns) AS modelled_ns, sum(modelled_ns) FILTER (part = 'cache') AS cache_ns,
    sum(floor_ns) AS least_ns, sum(memory_ns) AS memory_ns, sum(arithmetic_ns) AS arithmetic_ns, sum(low_ns) AS low_ns,
    sum(high_ns) AS high_ns
  FROM _step_needs
  GROUP BY run, trace_id, pid, step
),
needed AS (
  SELECT run, trace_id, pid, step, sum(flop) FILTER (is_recomputed IS NOT true) AS flop,
    if(count(compute_ns) = count(flop), sum(compute_ns), NULL) AS compute_ns,
    coalesce(sum(compute_ns) FILTER (is_recomputed), 0) AS recomputed_ns
  FROM _operator_calls
  WHERE is_arithmetic
  GROUP BY run, trace_id, pid, step
)
SELECT
  s.run, s.trace_id, s.pid, s.rank, s.step,
  flop, -- The floating-point operations of those operators, without what a checkpoint computes again.
  if(compute_ns <= wall_ns * devices, pct(compute_ns - recomputed_ns, wall_ns * devices), NULL) AS mfu_pct, -- The least time that they take, as a share of the step's wall time; NULL without a peak, or above it.
  pct(coalesce(covered_ns, 0) + greatest(cache_ns - coalesce(covered_attention_ns, 0), 0), all_ns) AS covered_pct, -- The share of its GPU time that has a model of FLOP or bytes.
  s.phase,
  if(compute_ns <= wall_ns * devices, pct(compute_ns, wall_ns * devices), NULL) AS hfu_pct, -- Like mfu_pct, with what a checkpoint computes again.
  pct(f.memory_ns, wall_ns * devices) AS bandwidth_pct, -- The least time that its bytes take, as a share of its wall time.
  round(f.least_ns / devices)::BIGINT AS floor_ns, -- The least time that it needs: each operator at the peak that bounds it, one after another, and nothing else.
  round(f.low_ns / devices)::BIGINT AS floor_low_ns, -- The floor if all tokens chose the same experts. floor_ns takes the choice to be even.
  round(f.high_ns / devices)::BIGINT AS floor_high_ns, -- The floor if all chose different ones.
  CASE WHEN f.arithmetic_ns > f.least_ns / 2 THEN 'compute' WHEN f.least_ns > 0 THEN 'memory' END AS bound, -- memory or compute: which peak sets most of its floor.
  pct(if(f.modelled_ns > computing_ns, computing_ns, f.modelled_ns), computing_ns) AS floor_covered_pct -- The share of its compute time that its floor rests on.
FROM _step_windows s
JOIN work w ON w.run = s.run AND w.trace_id = s.trace_id AND w.pid IS NOT DISTINCT FROM s.pid
  AND w.step IS NOT DISTINCT FROM s.step
LEFT JOIN needed n
  ON n.run = s.run AND n.trace_id = s.trace_id AND n.pid IS NOT DISTINCT FROM s.pid
    AND n.step IS NOT DISTINCT FROM s.step
LEFT JOIN floors f
  ON f.run = s.run AND f.trace_id = s.trace_id AND f.pid IS NOT DISTINCT FROM s.pid AND f.step IS NOT DISTINCT FROM s.step
    AND f.modelled_ns >= computing_ns / 2 AND f.least_ns <= wall_ns * devices
