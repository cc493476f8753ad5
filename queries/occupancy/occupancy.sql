-- Does each kernel fill the GPU, and what limits it?
-- Low occupancy alone is no fault: the best matrix products have it. The profiler's own figure and a
-- measured one stand beside the theoretical one.
-- grain: trace_id, basis, name, grid_x, grid_y, grid_z, block_x, block_y, block_z, blocks, threads, registers, shared_bytes, arch, sm_count, blocks_per_sm, limiter
-- check: tail_pct BETWEEN 0 AND 100
-- show: name, total_ns, theoretical_pct, limiter, calls, waves
WITH measured AS (
  SELECT run, trace_id, event_id, value AS achieved_pct
  FROM kernel_metrics
  WHERE metric IN ('sm__warps_active.avg.pct_of_peak_sustained_active', 'OccupancyPercent')
)
SELECT
  run,
  trace_id,
  name,
  count(*) AS calls, -- Executions with this launch shape.
  sum(duration_ns)::BIGINT AS total_ns, -- The sum of their durations.
  theoretical_pct,
  limiter,
  waves,
  100 - pct(waves, ceil(waves)) AS tail_pct, -- The share of block slots that stay empty because the last wave is not full.
  sm_coverage_pct,
  avg(reported_occupancy_pct) AS reported_pct, -- The profiler's own figure. Kineto's is capped by the grid, and 0 above 48 KiB of shared memory.
  avg(achieved_pct) AS achieved_pct, -- Measured by hardware counters.
  blocks_per_sm, grid_x, grid_y, grid_z, block_x, block_y, block_z, blocks, threads, registers, shared_bytes,
  unknown_reason, basis, class, arch, sm_count
FROM kernel_occupancy
LEFT JOIN measured USING (run, trace_id, event_id)
GROUP BY ALL
