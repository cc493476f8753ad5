-- How near to its peaks did the counters find each replayed kernel?
-- rocprof gives how busy the arithmetic units were, and the KiB that were fetched and written.
-- grain: trace_id, event_id
WITH amd AS (
  SELECT run, trace_id, event_id, max(value) FILTER (metric IN ('VALUBusy', 'MfmaUtil')) AS busy_pct,
    1024 * (max(value) FILTER (metric IN ('FETCH_SIZE', 'FetchSize'))
      + max(value) FILTER (metric IN ('WRITE_SIZE', 'WriteSize'))) AS moved_bytes
  FROM kernel_metrics
  GROUP BY run, trace_id, event_id
),
measured AS (
  SELECT run, trace_id, event_id, name, duration_ns, coalesce(compute_pct, busy_pct) AS compute_pct,
    _launch_shape(grid_x, grid_y, grid_z, block_x, block_y, block_z, blocks, threads, registers) AS shape,
    coalesce(dram_bytes, moved_bytes) AS bytes,
    coalesce(memory_pct, dram_pct, pct(1e9 * bytes / bytes_per_s, duration_ns)) AS memory_pct
  FROM kernel_counters
  LEFT JOIN amd USING (run, trace_id, event_id)
  LEFT JOIN _device_roofs USING (run, trace_id, device)
)
SELECT run, trace_id, event_id, name, shape, duration_ns, bytes, compute_pct, memory_pct
FROM measured
WHERE (compute_pct IS NOT NULL AND memory_pct IS NOT NULL) OR greatest(compute_pct, memory_pct) >= 80
