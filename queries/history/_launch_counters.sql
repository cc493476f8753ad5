-- What is each compared counter of each measured launch?
-- Where counters were picked by hand, or come from another profiler than Nsight Compute, all are compared, under
-- their own names.
-- grain: trace_id, event_id, metric
-- empty without: kernel_metrics
-- empty without: kernel_advice
WITH listed AS (SELECT metric AS plain, unit AS plain_unit, unnest(sources) AS metric FROM _compared_counters),
columns AS (
  SELECT run, trace_id, event_id,
    unnest(['duration_ns', 'compute_pct', 'memory_pct', 'dram_bytes', 'dram_pct', 'l1_hit_pct', 'l2_hit_pct',
      'achieved_pct', 'reported_pct', 'registers', 'shared_bytes', 'blocks', 'threads', 'instructions',
      'tensor_pct']) AS metric,
    unnest([duration_ns, compute_pct, memory_pct, coalesce(dram_bytes, dram_bytes_per_s * duration_ns / 1e9), dram_pct,
      l1_hit_pct, l2_hit_pct, achieved_pct, reported_pct, registers, shared_bytes, blocks, threads, instructions,
      tensor_pct]::DOUBLE[]) AS value
  FROM kernel_counters
),
stalls AS (
  SELECT run, trace_id, event_id, unnest(['stall_pct.' || reason, 'stall_cycles.' || reason]) AS metric,
    unnest([share_pct, cycles_per_issue]) AS value, unnest(['%', 'cycles']) AS unit
  FROM kernel_stalls
  WHERE reason <> 'selected'
),
stall_totals AS (
  SELECT run, trace_id, event_id, 'stalls_known_pct' AS metric, sum(share_pct) AS value
  FROM kernel_stalls
  GROUP BY run, trace_id, event_id
),
named AS (
  SELECT run, trace_id, event_id, plain AS metric, max(value) AS value
  FROM kernel_metrics
  JOIN listed USING (metric)
  GROUP BY run, trace_id, event_id, plain
),
picked AS (
  SELECT run, trace_id, event_id, metric, value, unit
  FROM kernel_metrics
  SEMI JOIN (FROM kernel_counters WHERE compute_pct IS NULL) USING (run, trace_id, event_id)
  ANTI JOIN listed USING (metric)
  ANTI JOIN _compared_counters USING (metric)
  WHERE NOT regexp_matches(metric,
    '^(launch|device|profiler|numa|nvlink|c2clink|gpu)__|issue_stalled|\.(min|max)\b|__inst_executed\.sum$')
)
SELECT
  run, trace_id, event_id,
  metric, -- As in diff_counters; stalls_known_pct is near 100 if every stall reason was collected.
  value, -- Its value.
  unit -- Its unit, unless it is in _compared_counters.
FROM (
  FROM columns UNION ALL BY NAME FROM stalls UNION ALL BY NAME FROM stall_totals
  UNION ALL BY NAME FROM named UNION ALL BY NAME FROM picked
)
WHERE isfinite(value)
