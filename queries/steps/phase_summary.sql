-- Which kinds of step does each run have, and what does each take?
-- Means over the run's processes. Steps that launch different work are never averaged together.
-- grain: run, phase
-- order: share_pct DESC
-- storage: summary
-- pending: 'not_computed' AS phase
-- keywords: prefill, decode, throughput
WITH means AS (
  SELECT s.run, s.phase, bool_or(is_main) AS is_main, max(s.steps) AS steps, min(s.typical_steps) AS typical_steps,
    avg(s.wall_ns - coalesce(k.typical_ns, 0)) AS wall_ns, avg(s.mean_wall_ns - coalesce(k.mean_ns, 0)) AS mean_wall_ns,
    avg(s.compute_ns) AS compute_ns, avg(s.exposed_comm_ns - coalesce(k.typical_ns, 0)) AS exposed_comm_ns,
    avg(s.exposed_copy_ns) AS exposed_copy_ns, avg(s.idle_ns) AS idle_ns, avg(s.noise_ns) AS noise_ns,
    avg(if(s.gpu_busy_ns IS NULL, NULL, s.kernels / gpus)) AS launches, max(slow_steps) AS slow_steps,
    avg(batch_size) AS batch_size, avg(tokens) AS tokens, avg(tokens_per_s) AS tokens_per_s,
    bool_or(stalls_recur) AS stalls_recur,
    sum(s.mean_wall_ns::DOUBLE * s.typical_steps) AS total_ns
  FROM _phase_steps s
  JOIN _run_processes p ON p.run = s.run AND p.trace_id = s.trace_id AND p.pid IS NOT DISTINCT FROM s.pid
  LEFT JOIN _start_skews k ON k.run = s.run AND k.trace_id = s.trace_id
    AND k.pid IS NOT DISTINCT FROM s.pid AND k.phase IS NOT DISTINCT FROM s.phase
  WHERE s.steps > 0
  GROUP BY s.run, s.phase
)
SELECT
  run,
  phase, -- prefill, decode, mixed or idle where the marker tells; else a short name; NULL if all steps are alike.
  steps, -- How many steps of this kind a process has.
  wall_ns, -- The wall time of a typical one.
  pct(total_ns, sum(total_ns) OVER (PARTITION BY run)) AS share_pct, -- The phase's share of the time of all typical steps.
  tokens_per_s, -- Tokens over wall time in its steps, for one process.
  batch_size, -- The requests that a typical step serves.
  tokens, -- The tokens that it processes.
  compute_ns, -- Of its wall time, compute.
  exposed_comm_ns, -- Of that, communication that no compute hid.
  exposed_copy_ns, -- Of that, copies that nothing hid.
  idle_ns, -- Of that, nothing.
  launches, -- Its kernels, per GPU.
  typical_steps, -- How many of the steps are typical.
  noise_ns, -- The spread of wall time between them, as a standard deviation.
  mean_wall_ns, -- Their mean, with the longest and shortest.
  slow_steps, -- How many of them are far longer than the others.
  is_main AND steps = max(steps) FILTER (is_main) OVER (PARTITION BY run) AS is_main, -- Whether it is the phase that stands for the run.
  stalls_recur -- Whether slow steps come again and again, so that its typical step counts them; NULL if it was pruned by a version that did not tell.
FROM means
