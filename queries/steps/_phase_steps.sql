-- What does a typical step of each phase of each process take, and how much do its steps differ?
-- Typical values are means over the middle half of the steps that are neither warm-up nor cut off: as robust
-- as a median, and their parts still add up. Where stalls recur, they are means over all those steps but a spike.
-- grain: trace_id, pid, phase
-- check: compute_ns + exposed_comm_ns + exposed_copy_ns + idle_ns = wall_ns
-- storage: summary
-- spans: one trace
WITH judged AS (
  SELECT *, count(step) OVER (PARTITION BY run, trace_id, pid) AS all_steps FROM step_summary
),
typical AS (
  SELECT run, trace_id, pid, phase, any_value(rank) AS rank, any_value(all_steps) AS all_steps, count(step) AS steps,
    any_value(source) AS source, count(step) FILTER (is_typical) AS typical_steps,
    count(*) FILTER (is_central) AS central_steps, count(*) FILTER (is_slow) AS slow_steps,
    bool_and(flag IS NOT NULL) AS all_flagged, bool_or(stalls_recur) AS stalls_recur,
    _central_mean(wall_ns, is_central) AS wall_ns, _central_mean(compute_ns, is_central) AS compute_ns,
    _central_mean(exposed_comm_ns, is_central) AS exposed_comm_ns,
    _central_mean(exposed_copy_ns, is_central) AS exposed_copy_ns,
    avg(kernels) FILTER (is_central) AS kernels, avg(gpu_busy_ns) FILTER (is_central) AS gpu_busy_ns,
    avg(batch_size) FILTER (is_central) AS batch_size, avg(tokens) FILTER (is_central) AS tokens,
    1e9 * sum(tokens) FILTER (is_typical) / nullif(sum(wall_ns) FILTER (is_typical AND tokens IS NOT NULL), 0)
      AS tokens_per_s,
    stddev_samp(wall_ns) FILTER (is_typical) AS stddev_ns, mad(wall_ns::DOUBLE) FILTER (is_typical) AS mad_ns,
    avg(wall_ns) FILTER (is_typical) AS mean_wall_ns,
    min(wall_ns) FILTER (is_typical) AS min_wall_ns, max(wall_ns) FILTER (is_typical) AS max_wall_ns
  FROM judged
  GROUP BY run, trace_id, pid, phase
  HAVING bool_or(is_typical)
)
SELECT
  run,
  trace_id,
  pid,
  phase,
  -- Whether it stands for the process: decode, else mixed, else prefill, else the commonest.
  row_number() OVER (PARTITION BY run, trace_id, pid
    ORDER BY list_position(['decode', 'mixed', 'prefill', 'main'], phase), steps DESC, phase) = 1 AS is_main,
  rank,
  source,
  all_steps, -- How many steps the process has; 0 without steps, when the whole trace stands for one.
  steps, -- How many of them are of this phase.
  typical_steps, -- How many of the phase's steps are typical.
  wall_ns, -- The wall time of a typical step.
  compute_ns,
  exposed_comm_ns,
  exposed_copy_ns,
  wall_ns - compute_ns - exposed_comm_ns - exposed_copy_ns AS idle_ns, -- Wall time in which nothing was running.
  kernels, -- Kernels that a typical step launches.
  round(gpu_busy_ns)::BIGINT AS gpu_busy_ns, -- The union of the GPU work that a typical step launches.
  -- The spread of wall time between typical steps: a standard deviation, from the MAD if there are five or more.
  round(CASE WHEN typical_steps >= 5 THEN 1.4826 * mad_ns ELSE stddev_ns END)::BIGINT AS noise_ns,
  -- The mean of all typical steps. Unlike wall_ns, it counts a single spike, and slow steps that cost little.
  round(mean_wall_ns)::BIGINT AS mean_wall_ns,
  min_wall_ns, -- The shortest typical step.
  max_wall_ns, -- The longest typical step.
  central_steps, -- How many steps the typical values are the mean of.
  slow_steps, -- How many typical steps are over a tenth longer than the median, and beyond the spread of the others.
  all_flagged, -- Whether every step is flagged, so that typical values had to use flagged ones.
  batch_size, -- The requests that a typical step serves.
  tokens, -- The tokens that it processes.
  tokens_per_s, -- Tokens over wall time, in all typical steps.
  stalls_recur
FROM typical
