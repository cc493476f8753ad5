-- What did the hardware counters measure for each launch, and what held it back?
-- A replayed kernel runs alone, by default at fixed clocks and with empty caches, so its duration is not
-- that of a timeline. What was not collected is NULL. Every metric is in kernel_metrics.
-- grain: trace_id, event_id
-- order: trace_id, event_id
-- show: name, duration_ns, limiter, compute_pct, memory_pct
-- empty without: kernel_metrics
WITH measured AS (
  SELECT run, trace_id, event_id,
    max(value) FILTER (metric = 'sm__throughput.avg.pct_of_peak_sustained_elapsed') AS compute_pct,
    max(value) FILTER (metric = 'gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed') AS memory_pct,
    max(value) FILTER (metric IN ('gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed',
      'dram__throughput.avg.pct_of_peak_sustained_elapsed')) AS dram_pct,
    max(value) FILTER (metric = 'lts__throughput.avg.pct_of_peak_sustained_elapsed') AS l2_pct,
    max(value) FILTER (metric = 'l1tex__throughput.avg.pct_of_peak_sustained_active') AS l1_pct,
    max(value) FILTER (metric = 'lts__t_sector_hit_rate.pct') AS l2_hit_pct,
    max(value) FILTER (metric = 'l1tex__t_sector_hit_rate.pct') AS l1_hit_pct,
    max(value) FILTER (metric = 'dram__bytes.sum') AS dram_total,
    -- Compute capability 12 has the names with "op".
    max(value) FILTER (metric IN ('dram__bytes_read.sum', 'dram__bytes_op_read.sum')) AS dram_read,
    max(value) FILTER (metric IN ('dram__bytes_write.sum', 'dram__bytes_op_write.sum')) AS dram_written,
    max(value) FILTER (metric = 'dram__bytes.sum.per_second') AS dram_rate,
    -- Compute capability 8.9 deprecates the plain name in favour of _v2.
    coalesce(
      max(value) FILTER (metric = 'sm__pipe_tensor_cycles_active_v2.avg.pct_of_peak_sustained_active'),
      max(value) FILTER (metric = 'sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active'),
      max(value) FILTER (metric = 'sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_active')
    ) AS tensor_pct,
    max(value) FILTER (metric IN ('smsp__inst_executed.sum', 'sm__inst_executed.sum')) AS instructions,
    max(value) FILTER (metric IN ('sm__warps_active.avg.pct_of_peak_sustained_active', 'OccupancyPercent'))
      AS achieved_pct,
    max(value) FILTER (metric = 'launch__waves_per_multiprocessor') AS waves
  FROM kernel_metrics
  GROUP BY run, trace_id, event_id
),
stalled AS (
  SELECT run, trace_id, event_id, arg_max(reason, (coalesce(cycles_per_issue, share_pct), reason)) AS top_stall
  FROM kernel_stalls
  WHERE reason <> 'selected'
  GROUP BY run, trace_id, event_id
)
SELECT
  run,
  trace_id,
  event_id, -- The launch's row in kernels; launches are numbered in their order.
  name,
  duration_ns, -- How long it ran when replayed.
  CASE
    -- At 80% of one peak, that is the limit whether or not the other was measured.
    -- Both are equal where the unit of loads and stores, which counts for both, is the busiest.
    WHEN greatest(compute_pct, memory_pct, dram_pct) >= 80
      THEN if(compute_pct > coalesce(greatest(memory_pct, dram_pct), 0), 'compute', 'memory')
    WHEN compute_pct IS NULL OR memory_pct IS NULL THEN NULL
    WHEN greatest(compute_pct, memory_pct) < 60 THEN if(waves < 1, 'small_grid', 'latency')
    WHEN abs(compute_pct - memory_pct) < 10 THEN 'balanced'
    ELSE if(compute_pct > memory_pct, 'compute', 'memory')
  END AS limiter, -- compute or memory, whichever is nearer its peak; balanced if both are under 80% and within 10 points; if both are under 60%, small_grid for less than one wave, else latency.
  compute_pct, -- The busiest compute unit's throughput, as a share of its peak.
  memory_pct, -- The busiest memory unit's throughput, as a share of its peak.
  dram_pct, -- Device memory throughput, as a share of its peak.
  l2_pct, -- L2 cache throughput, as a share of its peak.
  l1_pct, -- L1 cache throughput while active, as a share of its peak.
  achieved_pct, -- Measured occupancy.
  reported_occupancy_pct AS reported_pct, -- The profiler's theoretical occupancy.
  waves, -- The grid over the blocks that the GPU holds at a time, as the profiler gives it.
  tensor_pct, -- The share of active cycles in which tensor cores worked.
  top_stall, -- The commonest reason for which a warp waited.
  l2_hit_pct, -- The L2 cache's hit rate.
  l1_hit_pct, -- The L1 cache's hit rate.
  try_cast(coalesce(dram_total, dram_read + dram_written) AS BIGINT) AS dram_bytes, -- Bytes read from and written to device memory.
  coalesce(dram_rate, 1e9 * dram_bytes / nullif(duration_ns, 0)) AS dram_bytes_per_s, -- Device memory bandwidth.
  try_cast(instructions AS BIGINT) AS instructions, -- Instructions executed, counted once per warp.
  grid_x, grid_y, grid_z, block_x, block_y, block_z, blocks, threads, registers, shared_bytes,
  short_name, class, device, mean_of
FROM kernels
JOIN measured USING (run, trace_id, event_id)
LEFT JOIN stalled USING (run, trace_id, event_id)
