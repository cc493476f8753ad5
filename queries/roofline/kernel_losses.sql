-- Which kernel executions use a busy GPU badly, why, and how much time could each save?
-- Of those that take 20 µs or more. With a roofline, the estimate is the time beyond 75% of the peak, which good
-- kernels reach, and what is at 60% or more is left alone. Without one: tensor cores halve the time, alignment saves a
-- third, and the instructions of an older architecture reach 62% of Hopper's peak and 35% of Blackwell's. A chain is
-- three or more element-wise kernels in a row with one grid, which fused would take a third of the time. Other
-- element-wise, norm and layout kernels count from 5 µs on, if one follows another and they are not fused already: half.
-- No estimate goes below the kernel's floor in _kernel_floors, or a chain's below the highest floor of its kernels.
-- grain: trace_id, event_id
-- check: lost_ns <= duration_ns
-- order: lost_ns DESC
-- storage: temporary
-- show: cause, lost_ns, duration_ns, short_name, peak_pct, op_name, input_dims
-- empty without: kernels
WITH queued AS (
  SELECT run, trace_id, event_id, device, stream, start_ns,
    if(class = 'elementwise' AND duration_ns >= 20_000, blocks, NULL) AS grid,
    duration_ns >= 5_000 AND (class IN ('elementwise', 'normalization') OR regexp_matches(name, 'nchwToNhwc|nhwcToNchw'))
      AND NOT regexp_matches(name, '(?i)^triton_|^loop_|^generated|fus(ed|ion)|_and_|add_\w*norm|norm\w*_quant') AS is_pass
  FROM _kernels
  WHERE start_ns IS NOT NULL
),
chained AS (
  SELECT run, trace_id, event_id, row_number() OVER queue AS place,
    (lag(grid) OVER queue = grid AND grid IN (lag(grid, 2) OVER queue, lead(grid) OVER queue))
      OR (lead(grid) OVER queue = grid AND lead(grid, 2) OVER queue = grid) AS is_chained,
    is_pass AND (lag(is_pass) OVER queue OR lead(is_pass) OVER queue) AS is_unfused
  FROM queued
  WINDOW queue AS (PARTITION BY run, trace_id, device, stream ORDER BY start_ns, event_id)
  QUALIFY is_chained OR is_unfused
),
long AS (
  SELECT run, trace_id, event_id, k.name, short_name, k.device, start_ns, duration_ns, blocks, step, is_chained,
    is_unfused, stream, place,
    coalesce(k.sm_count, d.sm_count) AS sms, TRY_CAST(d.arch AS DOUBLE) * 10 AS capability, d.arch,
    threads::BIGINT * registers > registers_per_sm / 2 OR shared_bytes > shared_bytes_per_sm / 2 AS fills_sm
  FROM _kernels k
  LEFT JOIN devices d USING (run, trace_id, device)
  LEFT JOIN chained USING (run, trace_id, event_id)
  WHERE start_ns IS NOT NULL AND (duration_ns >= 20_000 OR is_unfused) AND class NOT IN ('communication', 'copy')
),
placed AS (
  SELECT k.*, is_plain, built_for,
    coalesce(is_unaligned OR (is_misaligned AND t.name IS NOT NULL), is_unaligned) AS is_unaligned,
    coalesce(model_name, op_name) AS op_name, coalesce(model_dims, w.input_dims) AS input_dims, module,
    peak_pct, greatest(1 - peak_pct / 75, 0) AS below_roof, coalesce(is_compute_bound, true) AS may_be_compute_bound,
    coalesce(floor_share, 0) AS floor_share, coalesce(tensor_floor_share, 0) AS tensor_floor_share,
    -- Equal for kernels that follow each other.
    place - row_number() OVER (PARTITION BY k.run, k.trace_id, k.device, stream ORDER BY place NULLS LAST) AS chain,
    1 - blocks / sms / ceil(blocks / sms) AS empty_share,
    CASE WHEN capability = 90 AND built_for <= 80 THEN 0.38 WHEN capability BETWEEN 100 AND 109 AND built_for <= 90
      THEN 0.65
      WHEN capability = 80 AND built_for < 80 THEN 0.38 END AS old_share
  FROM long k
  JOIN _work_origins w USING (run, trace_id, event_id)
  LEFT JOIN _kernel_floors f USING (run, trace_id, event_id)
  LEFT JOIN _kernel_traits t ON t.run = k.run AND t.trace_id = k.trace_id AND t.name = k.name
),
fused AS (
  SELECT *, 1 - max(floor_share * duration_ns) OVER together / sum(duration_ns) OVER together AS most_by_fusing
  FROM placed
  WINDOW together AS (PARTITION BY run, trace_id, device, stream, chain)
),
judged AS (
  SELECT *, CASE
      WHEN is_plain AND may_be_compute_bound AND (capability >= 70 OR arch SIMILAR TO 'gfx9(08|0a|4.|5.)')
        THEN {cause: 'no_tensor_cores', share: least(0.5::DOUBLE, 1 - tensor_floor_share)}
      WHEN is_chained THEN {cause: 'unfused_chain', share: least(2 / 3, most_by_fusing)}
      WHEN is_unfused THEN {cause: 'unfused_chain', share: least(0.5, most_by_fusing)}
      WHEN peak_pct >= 60 THEN NULL
      WHEN is_unaligned THEN {cause: 'misaligned', share: if(peak_pct IS NULL, least(1 / 3, 1 - floor_share), below_roof)}
      WHEN old_share IS NOT NULL AND NOT is_plain AND may_be_compute_bound
        THEN {cause: 'old_architecture',
          share: if(peak_pct IS NULL, least(old_share, 1 - floor_share), below_roof)}
      WHEN blocks > sms AND blocks % sms BETWEEN 1 AND sms // 2 AND empty_share >= 0.15
        AND (fills_sm OR is_plain IS NOT NULL)
        THEN {cause: 'partial_wave', share: least(empty_share, 1 - floor_share)}
      WHEN peak_pct < 25 THEN {cause: 'below_roof', share: below_roof}
    END AS loss
  FROM fused
)
SELECT
  run, trace_id, event_id,
  loss.cause AS cause, -- no_tensor_cores, unfused_chain, misaligned, old_architecture, partial_wave or below_roof.
  (duration_ns * loss.share)::BIGINT AS lost_ns, -- The time that it could save.
  duration_ns, short_name,
  op_name, -- Its operator.
  input_dims, -- The shape of each of that operator's inputs.
  peak_pct, -- The share of the peak that the operator's call reaches.
  module, -- The module that it ran in.
  blocks,
  sms AS sm_count, -- The multiprocessors that it could run on.
  step, device, start_ns, name
FROM judged
WHERE loss IS NOT NULL
