-- Which faults do the counters show in each measured launch, and what share of its time could fixing each save?
-- A fault saves the share of the time that it wastes, but only until another unit is at 90% of its peak. So a fault
-- in what limits the kernel comes first, and one elsewhere saves little. These are estimates. A fault that saves
-- under 2% is left out, unless a third of the accesses are wasted.
-- grain: trace_id, event_id, finding
-- check: saved_pct BETWEEN 0 AND 100
-- order: saved_ns DESC
-- show: short_name, finding, saved_pct, evidence
-- storage: temporary
-- empty without: kernel_metrics
WITH waiting AS (
  SELECT run, trace_id, event_id,
    sum(share_pct) FILTER (reason IN ('long_scoreboard', 'lg_throttle')) / 100 AS memory_wait_share,
    sum(share_pct) FILTER (reason IN ('short_scoreboard', 'mio_throttle')) / 100 AS shared_wait_share,
    sum(share_pct) FILTER (reason = 'not_selected') AS ready_pct
  FROM kernel_stalls
  GROUP BY run, trace_id, event_id
),
signs AS (
  SELECT *, coalesce(issue_pct, compute_pct) AS work_pct,
    -- With nothing near its peak, the time goes to waiting, and no one unit stands for it.
    greatest(compute_pct, memory_pct, 60) AS top_pct,
    -- The share of the time that global and local accesses take. Shared memory keeps the same unit busy.
    CASE
      WHEN memory_pct >= 80 AND coalesce(shared_pct, 0) < memory_pct / 2 THEN memory_pct / top_pct
      WHEN memory_wait_share IS NOT NULL THEN memory_wait_share
      WHEN limiter = 'compute' THEN 0
      ELSE 0.5
    END AS memory_share,
    coalesce(local_instructions / nullif(instructions, 0), said_local_share) AS local_share,
    -- Device memory carries the wasted sectors only as far as no cache holds them.
    least(greatest(coalesce(needed_bytes / nullif(dram_bytes_per_s * duration_ns / 1e9, 0), 1), 1 - global_excess), 1)
      AS needed_dram_share,
    if(arch IN ('6.0', '7.0', '8.0', '9.0', '10.0') OR arch IS NULL, 0.5, 0.97) AS by_fp32
  FROM kernel_counters
  JOIN _fault_signs USING (run, trace_id, event_id)
  LEFT JOIN waiting USING (run, trace_id, event_id)
  LEFT JOIN (SELECT run, trace_id, device, arch, sm_count FROM devices) USING (run, trace_id, device)
),
faults AS (
  -- wasted: the share of the time that the fault takes. other_pct: the busiest unit that fixing it does not relieve.
  SELECT run, trace_id, event_id, name, short_name, duration_ns, unnest([
    {finding: 'bank_conflicts', is_there: shared_excess >= 0.1 OR conflict_time_share >= 0.05,
      is_gross: shared_excess >= 1 / 3 AND shared_pct >= 10,
      wasted: coalesce(conflict_time_share,
        shared_excess * coalesce(shared_pct / top_pct, least(l1_pct / top_pct, shared_wait_share + 0.25), 0.25)),
      other_pct: greatest(dram_pct, l2_pct, work_pct, tensor_pct),
      evidence: coalesce(printf('%.0f%% of the passes through shared memory come from bank conflicts', 100 * shared_excess),
        printf('bank conflicts stall it for %.0f%% of its time', 100 * conflict_time_share))},
    {finding: 'uncoalesced', is_there: global_excess >= 0.1, is_gross: global_excess >= 1 / 3 AND memory_pct >= 60,
      wasted: global_excess * memory_share, other_pct: greatest(dram_pct * needed_dram_share, work_pct, tensor_pct, fp64_pct),
      evidence: printf('%.0f%% of the sectors of its global accesses are more than it needs', 100 * global_excess)},
    {finding: 'fp64', is_there: fp64_pct >= 40, is_gross: false,
      wasted: by_fp32 * fp64_pct / greatest(fp64_pct, top_pct), other_pct: greatest(memory_pct, issue_pct),
      evidence: printf('its fp64 units are at %.0f%% of their peak', fp64_pct)},
    {finding: 'spills', is_there: local_traffic_share >= 0.1 OR local_share >= 0.02, is_gross: false,
      wasted: greatest(local_traffic_share * memory_share, local_share),
      other_pct: greatest(work_pct * (1 - coalesce(local_share, 0)), dram_pct * (1 - coalesce(local_traffic_share, 0)),
        tensor_pct, fp64_pct),
      evidence: coalesce(printf('%.0f%% of its sectors are of local memory', 100 * local_traffic_share),
        printf('%.0f%% of its instructions access local memory', 100 * local_share))
        || coalesce(printf(', with %d registers a thread', registers), '')},
    {finding: 'divergence', is_there: active_share < 0.75, is_gross: false,
      wasted: (1 - active_share) * least(coalesce(greatest(work_pct, fp64_pct), 0) / top_pct, 1),
      other_pct: greatest(dram_pct, tensor_pct),
      evidence: printf('on average, only %.0f%% of a warp''s threads run', 100 * active_share)},
    -- Twice the warps are taken to save a third. More do not help where ready ones already wait for their turn.
    {finding: 'low_occupancy',
      is_there: limiter = 'latency' AND reported_pct <= 50 AND coalesce(tensor_pct, 0) < 40 AND coalesce(ready_pct, 0) < 15,
      is_gross: false, wasted: 1 / 3, other_pct: greatest(compute_pct, memory_pct),
      evidence: printf('no unit is near its peak, and its occupancy cannot exceed %.0f%%', reported_pct)
        || coalesce(', because of its ' || replace(occupancy_limit, 'blocks', 'small blocks'), '')},
    -- The blocks of a last wave have the GPU to themselves and run faster, so half of its empty part counts.
    {finding: 'tail', is_there: waves > 1 AND duration_ns >= 20_000 AND 1 - waves / ceil(waves) >= 0.15, is_gross: false,
      wasted: (1 - waves / ceil(waves)) / 2, other_pct: greatest(compute_pct, memory_pct),
      evidence: printf('its grid is %.2f waves, so the last one leaves most of the GPU empty', waves)},
    {finding: 'small_grid', is_there: blocks < sm_count / 2 AND duration_ns >= 20_000, is_gross: false,
      wasted: 1 - blocks / sm_count, other_pct: greatest(compute_pct, memory_pct),
      evidence: printf('%d blocks for %d multiprocessors', blocks, sm_count)}
  ], recursive := true)
  FROM signs
),
judged AS (
  SELECT *, greatest(1 - other_pct / 90, 0) AS room, 100 * greatest(least(wasted, if(other_pct IS NULL, 1, room), 1), 0) AS saved_pct
  FROM faults
  WHERE is_there AND wasted IS NOT NULL
)
SELECT
  run, trace_id, event_id, name, short_name,
  finding, -- bank_conflicts, uncoalesced, fp64, spills, divergence, low_occupancy, tail or small_grid.
  saved_pct, -- The share of the launch's time that fixing it could save.
  round(duration_ns * saved_pct / 100)::BIGINT AS saved_ns, -- That time.
  duration_ns,
  -- The figures behind it.
  evidence || if(other_pct IS NOT NULL AND room < wasted / 2, printf(', but another unit is at %.0f%% of its peak', other_pct), '')
    AS evidence
FROM judged
WHERE saved_pct >= 2 OR is_gross
