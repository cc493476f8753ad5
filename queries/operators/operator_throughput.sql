-- What FLOP/s and bytes/s do matrix products, convolutions and attention achieve?
-- Needs a trace with shapes (record_shapes=True). operator_work says how the work is counted.
-- grain: trace_id, name, input_dims, dtype, flop
-- order: gpu_ns DESC
-- show: name, gpu_ns, tflop_per_s, gb_per_s, input_dims
SELECT
  run, trace_id, name, input_dims, dtype,
  count(*) AS calls, -- How often it ran with these shapes.
  sum(gpu_ns)::BIGINT AS gpu_ns, -- The GPU time of all those calls.
  sum(flop) / sum(gpu_ns) / 1e3 AS tflop_per_s, -- Achieved arithmetic, in 10^12 FLOP/s.
  sum(bytes) / sum(gpu_ns) AS gb_per_s, -- Achieved traffic, in 10^9 bytes/s, if each operand moves once.
  sum(flop) / nullif(sum(bytes), 0) AS flop_per_byte, -- Arithmetic intensity.
  flop
FROM operator_work
GROUP BY run, trace_id, name, input_dims, dtype, flop
