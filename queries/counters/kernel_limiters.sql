-- What share of a step does each kernel take, and what do the counters say limits it?
-- For a run that holds a timeline and counters: ingest both with one --run. Times come from the timeline's
-- typical steps, or from all of it if it has no steps. Counters are means over the matched launches, and
-- NULL where counter_matches finds no single match.
-- grain: run, name, shape
-- check: step_pct >= 0
-- order: run, step_pct DESC
-- show: short_name, step_pct, limiter, confidence
WITH typical AS (
  SELECT w.run, w.trace_id, w.pid, w.step, count(*) OVER (PARTITION BY w.run) AS steps,
    sum(w.wall_ns * greatest(w.devices, 1)) OVER (PARTITION BY w.run) AS gpu_wall_ns
  FROM _step_windows w
  JOIN _step_flags f ON f.run = w.run AND f.trace_id = w.trace_id AND f.pid IS NOT DISTINCT FROM w.pid
    AND f.step IS NOT DISTINCT FROM w.step
  WHERE f.is_typical AND w.gpu_busy_ns IS NOT NULL
),
timed AS (
  SELECT k.run, k.name,
    _launch_shape(grid_x, grid_y, grid_z, block_x, block_y, block_z, blocks, threads, registers) AS shape,
    any_value(short_name) AS short_name, any_value(class) AS class,
    pct(sum(duration_ns), any_value(gpu_wall_ns)) AS step_pct,
    sum(duration_ns) / any_value(steps) AS step_ns, count(*) / any_value(steps) AS calls_per_step,
    avg(duration_ns) AS mean_ns
  FROM kernels k
  JOIN typical s ON s.run = k.run AND s.trace_id = k.trace_id AND s.pid IS NOT DISTINCT FROM k.pid
    AND s.step IS NOT DISTINCT FROM k.step
  WHERE k.basis = 'timeline'
  GROUP BY k.run, k.name, shape
),
measured AS (
  SELECT run, name AS measured_name,
    _launch_shape(grid_x, grid_y, grid_z, block_x, block_y, block_z, blocks, threads, registers) AS measured_shape,
    string_agg(DISTINCT limiter, ' or ' ORDER BY limiter) AS limiter,
    string_agg(DISTINCT top_stall, ' or ' ORDER BY top_stall) AS top_stall,
    avg(compute_pct) AS compute_pct, avg(memory_pct) AS memory_pct, avg(dram_pct) AS dram_pct,
    avg(achieved_pct) AS achieved_pct, avg(duration_ns) AS replay_ns, count(*) AS measured_launches
  FROM kernel_counters
  GROUP BY run, measured_name, measured_shape
)
SELECT
  run,
  short_name, -- The name without namespaces and arguments.
  step_pct, -- Its time as a share of a step's wall time, per GPU. Kernels that overlap can add up to over 100.
  limiter, -- As in kernel_counters; joined by "or" where the measured launches differ.
  confidence, -- How sure the match is: high, medium or low; NULL without one.
  evidence, -- What the match rests on, or why there is none.
  compute_pct, -- The busiest compute unit's throughput, as a share of its peak.
  memory_pct, -- The busiest memory unit's throughput, as a share of its peak.
  dram_pct, -- Device memory throughput, as a share of its peak.
  achieved_pct, -- Measured occupancy.
  top_stall, -- The commonest reason for which a warp waited.
  round(step_ns)::BIGINT AS step_ns, -- Its time in one step of one process.
  calls_per_step, -- Its launches in one step of one process.
  round(mean_ns)::BIGINT AS mean_ns, -- Its mean duration in the timeline.
  round(replay_ns)::BIGINT AS replay_ns, -- Its mean duration when replayed. Far from mean_ns, it may have had other inputs.
  measured_launches, -- How many measured launches the counters come from.
  class, -- The kernel's class.
  name, -- The name in the timeline.
  shape, -- Its grid, block and registers there.
  measured_name -- The name in kernel_counters.
FROM timed
JOIN counter_matches USING (run, name, shape)
LEFT JOIN measured USING (run, measured_name, measured_shape)
