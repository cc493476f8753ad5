-- Which counters of each measured launch point at a fault?
-- A log's details page lacks most of these metrics, so they are then taken from the figures in the profiler's advice.
-- grain: trace_id, event_id
-- empty without: kernel_metrics
WITH measured AS (
  SELECT run, trace_id, event_id,
    max(value) FILTER (metric = 'memory_l1_wavefronts_shared') AS wavefronts,
    max(value) FILTER (metric = 'memory_l1_wavefronts_shared_ideal') AS ideal_wavefronts,
    coalesce(max(value) FILTER (metric = 'l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum'),
      sum(value) FILTER (metric SIMILAR TO 'l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_(ld|st)\.sum')) AS conflicts,
    coalesce(max(value) FILTER (metric = 'l1tex__data_pipe_lsu_wavefronts_mem_shared.sum'),
      sum(value) FILTER (metric SIMILAR TO 'l1tex__data_pipe_lsu_wavefronts_mem_shared_op_(ld|st)\.sum')) AS all_wavefronts,
    max(value) FILTER (metric = 'l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.pct_of_peak_sustained_elapsed')
      AS shared_pct,
    max(value) FILTER (metric = 'memory_l2_theoretical_sectors_global') AS sectors,
    max(value) FILTER (metric = 'memory_l2_theoretical_sectors_global_ideal') AS ideal_sectors,
    sum(value) FILTER (metric SIMILAR TO 'l1tex__t_sectors_pipe_lsu_mem_global_op_(ld|st)\.sum') AS global_sectors,
    sum(value) FILTER (metric SIMILAR TO 'l1tex__t_requests_pipe_lsu_mem_global_op_(ld|st)\.sum') AS global_requests,
    sum(value) FILTER (metric SIMILAR TO 'l1tex__t_sectors_pipe_lsu_mem_local_op_(ld|st)\.sum') AS local_sectors,
    coalesce(sum(value) FILTER (metric SIMILAR TO 'smsp__sass_inst_executed_op_local_(ld|st)\.sum'),
      max(value) FILTER (metric = 'derived__local_spilling_requests')) AS local_instructions,
    max(value) FILTER (metric SIMILAR TO
      'sm__(pipe_fp64_cycles_active|inst_executed_pipe_fp64(_op_fp64)?)\.avg\.pct_of_peak_sustained_active') AS fp64_pct,
    max(value) FILTER (metric IN ('smsp__issue_active.avg.pct_of_peak_sustained_active', 'Issue Slots Busy', 'VALUBusy'))
      AS issue_pct,
    coalesce(max(value) FILTER (metric = 'smsp__thread_inst_executed_per_inst_executed.ratio') / 32,
      max(value) FILTER (metric = 'VALUUtilization') / 100) AS active_share,
    max(value) FILTER (metric = 'LDSBankConflict') / 100 AS conflict_time_share,
    max(value) FILTER (metric = 'SQ_LDS_BANK_CONFLICT') / nullif(max(value) FILTER (metric = 'SQ_LDS_IDX_ACTIVE'), 0)
      AS lds_excess,
    arg_min(replace(metric[25:], 'shared_mem', 'shared memory'), (value, metric))
      FILTER (metric SIMILAR TO 'launch__occupancy_limit_(registers|shared_mem|blocks)') AS occupancy_limit
  FROM kernel_metrics
  GROUP BY run, trace_id, event_id
),
advised AS (
  SELECT run, trace_id, event_id,
    max(_figure_in(advice, 'excessive wavefronts \((\d+)% of the total')) / 100 AS said_shared_excess,
    max(_figure_in(advice, 'bank conflicts, which represent ([\d.]+)%')) / 100 AS said_conflicts,
    max(_figure_in(advice, 'excessive sectors \((\d+)% of the total')) / 100 AS said_global_excess,
    max(_figure_in(advice, 'excessive sectors \(\d+% of the total (\d+)')) AS said_sectors,
    max(_figure_in(advice, 'FP64 is the highest-utilized pipeline \(([\d.]+)%')) AS said_fp64_pct,
    max(_figure_in(advice, 'local memory accesses of this \w+ amount to ([\d.]+)%')) / 100 AS said_local_share
  FROM kernel_advice
  GROUP BY run, trace_id, event_id
)
SELECT
  run, trace_id, event_id,
  -- The share of shared memory's passes that conflicts cause.
  coalesce(1 - ideal_wavefronts / nullif(wavefronts, 0), said_shared_excess, said_conflicts,
    conflicts / nullif(all_wavefronts, 0), lds_excess) AS shared_excess,
  shared_pct, -- How busy shared memory is.
  conflict_time_share, -- On AMD GPUs, the share of the time in which conflicts stall it.
  -- The share of global sectors that are too many. A request of the widest type needs 16.
  coalesce(1 - ideal_sectors / nullif(sectors, 0), said_global_excess,
    1 - 16 * global_requests / nullif(global_sectors, 0)) AS global_excess,
  32 * coalesce(sectors, said_sectors, global_sectors) * (1 - global_excess) AS needed_bytes, -- The bytes of the others.
  local_sectors / nullif(local_sectors + global_sectors, 0) AS local_traffic_share, -- Local memory's share of the sectors.
  local_instructions, said_local_share,
  coalesce(fp64_pct, said_fp64_pct) AS fp64_pct, -- How busy the fp64 units are.
  issue_pct, -- The share of cycles in which an instruction was issued.
  active_share, -- The share of a warp's threads that run its instructions.
  occupancy_limit -- Of registers, shared memory and blocks, the one that allows the fewest blocks.
FROM measured
LEFT JOIN advised USING (run, trace_id, event_id)
