-- How far is each operator and shape from what its GPU can do, and what bounds it?
-- From FLOP and bytes by the textbook, which needs shapes (record_shapes=True). Where the run has counters for the
-- kernels, those count instead, and a measured kernel without a modelled operator has a row under its own name.
-- grain: trace_id, name, input_dims, dtype
-- check: peak_pct BETWEEN 0 AND 100
-- order: recoverable_ns DESC NULLS LAST, gpu_ns DESC
-- show: name, recoverable_ns, peak_pct, input_dims, bound, gpu_ns, dtype, calls, tflop_per_s, gb_per_s
-- start here: 8
-- keywords: bandwidth, FLOPS, TFLOPS, GEMM, matmul, arithmetic intensity
WITH modelled AS (
  SELECT run, trace_id, name, input_dims, dtype, count(*) AS calls, sum(gpu_ns) AS gpu_ns,
    if(count(flop) = count(*), sum(flop), NULL) AS flop, if(count(bytes) = count(*), sum(bytes), NULL) AS bytes,
    sum(compute_ns) AS compute_ns, sum(memory_ns) AS memory_ns,
      if(count(least_ns) = count(*), sum(least_ns), NULL) AS least_ns,
    arg_max(unit, (gpu_ns, unit)) AS unit, min(model) AS model, max(flop_per_s) AS flop_per_s, max(bytes_per_s) AS bytes_per_s,
    arg_max(kernel_name, (gpu_ns, kernel_name)) AS kernel_name, any_value(family) AS family,
    bool_or(most_bytes > 1.01 * least_bytes) AS is_routed
  FROM _operator_calls
  GROUP BY run, trace_id, name, input_dims, dtype
),
of_shapes AS (
  SELECT run, name AS measured_name, shape AS measured_shape, avg(compute_pct) AS compute_pct,
    avg(memory_pct) AS memory_pct,
    avg(bytes) AS bytes
  FROM _measured_roofs
  GROUP BY run, name, shape
),
matched AS (
  SELECT w.run, w.trace_id, coalesce(model_name, w.name) AS name, model_dims AS input_dims, dtype, w.duration_ns,
    compute_pct, memory_pct, s.bytes, w.name AS kernel_name
  FROM _work_origins w
  JOIN kernels k USING (run, trace_id, event_id)
  JOIN counter_matches m ON m.run = k.run AND m.name = k.name
    AND m.shape IS NOT DISTINCT FROM _launch_shape(grid_x, grid_y, grid_z, block_x, block_y, block_z, blocks, threads,
      registers)
  JOIN of_shapes s ON s.run = m.run AND s.measured_name = m.measured_name
    AND s.measured_shape IS NOT DISTINCT FROM m.measured_shape
  UNION ALL
  SELECT run, trace_id, name, NULL, NULL, duration_ns, compute_pct, memory_pct, bytes, name
  FROM _measured_roofs
  ANTI JOIN gpu_time USING (run)
  WHERE duration_ns > 0
),
measured AS (
  SELECT run, trace_id, name, input_dims, dtype, count(*) AS calls, sum(duration_ns) AS gpu_ns, sum(bytes) AS bytes,
    sum(duration_ns * compute_pct) / 100 AS compute_ns, sum(duration_ns * memory_pct) / 100 AS memory_ns,
    sum(duration_ns * least(greatest(compute_pct, memory_pct), 100)) / 100 AS least_ns,
    arg_max(kernel_name, (duration_ns, kernel_name)) AS kernel_name
  FROM matched
  GROUP BY run, trace_id, name, input_dims, dtype
),
chosen AS (
  SELECT coalesce(m.run, c.run) AS run, coalesce(m.trace_id, c.trace_id) AS trace_id, coalesce(m.name, c.name) AS name,
    m.input_dims, m.dtype, coalesce(m.calls, c.calls) AS calls, coalesce(m.gpu_ns, c.gpu_ns) AS ns, flop, unit, model,
      family,
    flop_per_s, bytes_per_s, coalesce(m.kernel_name, c.kernel_name) AS kernel_name,
    coalesce(c.gpu_ns >= 0.9 * ns, false) AS is_measured, if(is_measured, coalesce(c.bytes, m.bytes), m.bytes) AS moved,
    if(is_measured, c.least_ns * ns / c.gpu_ns, m.least_ns) AS floor_ns,
    if(is_measured, coalesce(c.compute_ns, 0) >= coalesce(c.memory_ns, 0),
      coalesce(m.compute_ns, 0) >= coalesce(m.memory_ns, 0))
      AS is_compute_bound,
    coalesce(m.compute_ns > ns, false) AS is_too_fast, is_routed
  FROM modelled m
  FULL JOIN measured c ON c.run = m.run AND c.trace_id = m.trace_id AND c.name = m.name
    AND c.input_dims IS NOT DISTINCT FROM m.input_dims AND c.dtype IS NOT DISTINCT FROM m.dtype
)
SELECT
  run,
  trace_id,
  name, -- The operator, or a measured kernel.
  input_dims, -- The shape of each input.
  if(floor_ns IS NULL, NULL, if(is_compute_bound, 'compute', 'memory')) AS bound, -- compute or memory: which peak is nearer.
  if(floor_ns <= ns, pct(floor_ns, ns), NULL) AS peak_pct, -- The share of that peak that it reaches; NULL above it.
  round(ns - if(floor_ns > ns, ns, floor_ns))::BIGINT AS recoverable_ns, -- The time that it would save at that peak.
  ns::BIGINT AS gpu_ns, -- The GPU time of all those calls.
  dtype, -- The type that it computes on, as recorded.
  calls, -- How often it ran with these shapes.
  flop, -- Their floating-point operations.
  moved AS bytes, -- The bytes that they read and write.
  if(is_too_fast, NULL, flop / ns / 1e3) AS tflop_per_s, -- Achieved arithmetic, in 10^12 FLOP/s; NULL above the peak.
  moved / ns AS gb_per_s, -- Achieved traffic, in 10^9 bytes/s.
  if(is_measured, 'counters', 'model') AS basis, -- model or counters.
  -- Why a figure is missing, or what it assumes.
  CASE
    WHEN is_too_fast THEN 'faster than the peak allows, so it does less than the textbook: Winograd, a mask, or other units'
    WHEN floor_ns > ns THEN 'faster than memory allows: its data stays in cache, or not all of it is read'
    WHEN is_routed AND NOT is_measured AND floor_ns IS NOT NULL
      THEN 'the choice of experts is not recorded, and is taken to be even; step_efficiency has the range'
    WHEN floor_ns IS NOT NULL THEN NULL
    WHEN flop IS NULL OR dtype IS NULL THEN 'its work does not follow from what was recorded'
    WHEN model IS NULL THEN 'the GPU is unknown or ambiguous: add it to device_peaks.csv in the warehouse'
    ELSE 'the GPU has no peak for this type: add it to device_peaks.csv in the warehouse'
  END AS note,
  unit, -- The type in device_peaks whose peak applies.
  flop_per_s AS peak_flop_per_s, -- That peak.
  bytes_per_s AS peak_bytes_per_s, -- The peak of the GPU's memory.
  family,
  kernel_name -- The longest kernel of the slowest call.
FROM chosen
