-- What share of its time would each kernel execution still take at its GPU's peaks? No finding may save that part.
-- The kernels of one operator's call all have that call's shares. A call that beats the memory's peak, from the cache,
-- has nothing to save. One that beats the peak of arithmetic does less than the textbook, so only its bytes count.
-- grain: trace_id, event_id
-- check: floor_share BETWEEN 0 AND 1
-- storage: temporary
-- empty without: _operator_calls
WITH shares AS (
  SELECT w.run, w.trace_id, event_id, w.name, duration_ns, pct(least_ns, gpu_ns) AS peak_pct,
    compute_ns >= memory_ns AS is_compute_bound,
    least(coalesce(memory_ns / gpu_ns, 0), 1) AS memory_share,
    if(compute_ns <= gpu_ns, compute_ns / gpu_ns, 0) AS compute_share,
    least(coalesce(c.flop_per_s / r.flop_per_s['fp16'], 0), 1) * compute_share AS compute_16_bit_share
  FROM _work_origins w
  JOIN _operator_calls c ON c.run = w.run AND c.trace_id = w.trace_id AND c.model_event_id = w.model_event_id
    AND c.launch_id IS NOT DISTINCT FROM w.launch_id
  LEFT JOIN _device_roofs r ON r.run = w.run AND r.trace_id = w.trace_id AND r.device = w.device
)
SELECT
  run, trace_id, event_id, name, duration_ns,
  peak_pct, -- The share of the peak that the operator's call reaches.
  is_compute_bound, -- Whether that peak is the one of arithmetic.
  greatest(memory_share, compute_share) AS floor_share, -- On the units that it runs on now.
  greatest(memory_share, compute_16_bit_share) AS tensor_floor_share, -- On tensor cores, at their rate for 16 bits.
  greatest(memory_share / 2, compute_16_bit_share) AS half_floor_share -- Likewise, and with half the bytes.
FROM shares
