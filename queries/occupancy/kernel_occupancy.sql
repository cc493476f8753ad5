-- How much of a multiprocessor can each kernel execution fill, and what stops it from filling more?
-- Theoretical: from the launch shape and the architecture, by whole blocks. It is an upper bound, and
-- ignores clusters, barriers and a smaller shared-memory carve-out.
-- grain: trace_id, event_id
-- check: theoretical_pct BETWEEN 0 AND 100
-- show: name, duration_ns, theoretical_pct, limiter, waves, sm_coverage_pct
WITH needs AS (
  SELECT k.* EXCLUDE (sm_count), d.arch, coalesce(k.sm_count, d.sm_count) AS sm_count, a.* EXCLUDE (arch, warp_size),
    coalesce(nullif(k.wave_size, 0), a.warp_size) AS lanes,
    _round_up(nullif(k.threads, 0)::BIGINT, lanes) // lanes AS warps,
    -- A wave of twice the default size takes twice the registers.
    _round_up(
      (_round_up(k.registers::BIGINT, 4) + coalesce(k.accum_registers, 0)) * lanes // a.warp_size, a.register_granule
    ) AS thread_registers,
    _round_up(least(k.shared_bytes, 1 << 30) + a.reserved_shared_bytes, a.shared_granule) AS block_shared_bytes,
    CASE
      WHEN coalesce(k.registers, 0) <= 0 THEN 'registers were not recorded'
      WHEN d.arch IS NULL THEN 'the GPU architecture was not recorded'
      WHEN a.arch IS NULL THEN 'the limits of architecture ' || d.arch || ' are not known'
      WHEN coalesce(k.threads, 0) <= 0 THEN 'the block size was not recorded'
      WHEN k.shared_bytes IS NULL THEN 'shared memory was not recorded'
    END AS unknown_reason
  FROM _kernels k
  LEFT JOIN devices d ON d.run = k.run AND d.trace_id = k.trace_id AND d.device IS NOT DISTINCT FROM k.device
  LEFT JOIN gpu_architectures a ON a.arch = d.arch
),
limits AS (
  SELECT *,
    if(threads > 1024, 0, max_warps // warps) AS by_warps,
    bank_registers // nullif(thread_registers, 0) * 4 // warps AS by_registers,
    if(scalar_registers > many_scalar_registers, (max_warps - 4) // warps, NULL) AS by_scalar_registers,
    unit_shared_bytes // nullif(block_shared_bytes, 0) AS by_shared,
    if(unknown_reason IS NULL, least(by_warps, by_registers, by_scalar_registers, by_shared, max_blocks),
      NULL) AS fitting
  FROM needs
)
SELECT
  run, trace_id, event_id, basis, name, class, pid, step, duration_ns,
  pct(fitting * warps, max_warps) AS theoretical_pct, -- The share of a multiprocessor's warp slots that its blocks can fill.
  nullif(concat_ws('+',
    if(by_warps = fitting, 'warps', NULL), if(by_registers = fitting, 'registers', NULL),
    if(by_scalar_registers = fitting, 'scalar_registers', NULL), if(by_shared = fitting, 'shared_memory', NULL),
    if(max_blocks = fitting, 'blocks', NULL)), '') AS limiter, -- What allows no more blocks: warps, registers, scalar_registers, shared_memory or blocks; a tie is joined by +.
  fitting::INTEGER AS blocks_per_sm, -- Blocks that fit one multiprocessor at a time; 0 if the launch cannot fit.
  blocks::DOUBLE / nullif(fitting * (sm_count // sms_per_unit), 0) AS waves, -- The grid over the blocks that the whole GPU holds at a time.
  pct(least(blocks, sm_count), sm_count) * if(blocks IS NULL, NULL, 1) AS sm_coverage_pct, -- The share of multiprocessors that can get a block at all.
  unknown_reason, -- Why theoretical_pct is NULL.
  reported_occupancy_pct,
  grid_x, grid_y, grid_z, block_x, block_y, block_z, blocks, threads, registers, shared_bytes, arch,
  sm_count -- The multiprocessors that it could run on.
FROM limits
