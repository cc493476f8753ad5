-- What limits each replayed kernel, and where is it on the roofline?
-- FLOP are those of fp32 and fp64 instructions, as in Nsight Compute's own chart. They are unknown for a kernel that
-- uses tensor cores. The roof is that of the type of which it does more.
-- grain: trace_id, name, shape
-- storage: summary
-- spans: one trace
-- empty without: kernel_metrics
WITH rates AS (
  SELECT run, trace_id, event_id,
    sum(value * if(contains(metric, 'fma'), 2, 1)) FILTER (regexp_full_match(metric,
      'smsp__sass_thread_inst_executed_op_f(add|mul|fma)_pred_on\.sum\.per_cycle_elapsed')) AS fp32,
    sum(value * if(contains(metric, 'fma'), 2, 1)) FILTER (regexp_full_match(metric,
      'smsp__sass_thread_inst_executed_op_d(add|mul|fma)_pred_on\.sum\.per_cycle_elapsed')) AS fp64,
    2 * max(value) FILTER (metric = 'sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained') AS fp32_peak,
    2 * max(value) FILTER (metric = 'sm__sass_thread_inst_executed_op_dfma_pred_on.sum.peak_sustained') AS fp64_peak,
    max(value) FILTER (metric = 'smsp__cycles_elapsed.avg.per_second') AS clock_hz,
    max(value) FILTER (metric = 'dram__bytes.sum.peak_sustained')
      * max(value) FILTER (metric = 'dram__cycles_elapsed.avg.per_second') AS peak_bytes_per_s
  FROM kernel_metrics
  GROUP BY run, trace_id, event_id
),
stalled AS (
  SELECT run, trace_id, event_id, arg_max(reason, (coalesce(share_pct, cycles_per_issue), reason)) AS stall
  FROM kernel_stalls
  WHERE reason <> 'selected'
  GROUP BY run, trace_id, event_id
)
SELECT
  run, trace_id, name,
  _launch_size(blocks, threads) AS shape, -- Its blocks and threads.
  mode(limiter ORDER BY event_id) AS limiter, -- The limiter of most of its launches.
  mode(stall ORDER BY event_id) AS top_stall, -- The top stall of most of its launches.
  avg(compute_pct) AS compute_pct, -- As in kernel_counters.
  avg(memory_pct) AS memory_pct, -- As in kernel_counters.
  avg(achieved_pct) AS achieved_pct, -- As in kernel_counters.
  max(registers) AS registers,
  avg(if(tensor_pct > 1, NULL, (fp32 + coalesce(fp64, 0)) * clock_hz)) AS flop_per_s, -- Its rate of arithmetic.
  avg(dram_bytes_per_s) AS dram_bytes_per_s, -- Its bandwidth to device memory.
  avg(if(fp64 > fp32, fp64_peak, fp32_peak) * clock_hz) AS peak_flop_per_s, -- The roof of arithmetic at its clock.
  avg(peak_bytes_per_s) AS peak_bytes_per_s -- The roof of bandwidth at its clock.
FROM kernel_counters
LEFT JOIN rates USING (run, trace_id, event_id)
LEFT JOIN stalled USING (run, trace_id, event_id)
SEMI JOIN (FROM kernels WHERE basis = 'replay') USING (run, trace_id, event_id)
GROUP BY run, trace_id, name, shape
