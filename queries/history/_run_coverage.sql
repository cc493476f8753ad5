-- How much of its job does each run's capture hold? A run that holds less than another is not faster for it.
-- grain: run
-- storage: summary
-- pending: NULL AS gpus
WITH declared AS (
  SELECT run, max(world_size) AS world_size, bool_or(partial) AS is_cut_off FROM traces GROUP BY run
),
working AS (
  SELECT run, sum(gpus) AS gpus FROM _run_processes WHERE compute_ns IS NOT NULL GROUP BY run
),
noted AS (
  SELECT run, bool_or(code = 'no_gpu_work') AS has_bare_launches,
    bool_or(code IN ('events_dropped', 'event_limit')) AS has_dropped_events,
    bool_or(code = 'out_of_memory') AS ran_out_of_memory
  FROM diagnostics
  GROUP BY run
),
inner_steps AS (
  -- The last step is often only begun, and a server that is idle has nothing to run.
  SELECT run, trace_id, pid, coalesce(gpu_busy_ns, 0) = 0 AND coalesce(kernels, 0) = 0 AS is_empty
  FROM step_summary
  WHERE step IS NOT NULL AND phase IS DISTINCT FROM 'idle'
  WINDOW process AS (PARTITION BY run, trace_id, pid)
  QUALIFY step < max(step) OVER process AND max(gpu_busy_ns) OVER process > 0
),
emptied AS (
  SELECT run, max(share_pct) AS share_pct
  FROM (SELECT run, pct(count(*) FILTER (is_empty), count(*)) AS share_pct FROM inner_steps GROUP BY run, trace_id, pid)
  GROUP BY run
)
SELECT
  run,
  world_size,
  ranks_present,
  coalesce(gpus, 0)::BIGINT AS gpus, -- The GPUs with work on its timeline, counted for each process.
  coalesce(has_bare_launches AND gpus IS NULL AND basis = 'timeline', false) AS has_only_launches, -- Whether it has launches, and no GPU work at all.
  coalesce(is_cut_off, false) AS is_cut_off, -- Whether one of its files is cut off.
  coalesce(has_dropped_events, false) AS has_dropped_events, -- Whether the profiler says that it dropped events.
  coalesce(ran_out_of_memory, false) AS ran_out_of_memory, -- Whether an allocation failed.
  share_pct AS empty_steps_pct, -- The share of steps without GPU work, in the process where that is highest.
  lost_launches_pct -- The share of launches without GPU work, in the trace where that is highest.
FROM _run_figures
LEFT JOIN declared USING (run)
LEFT JOIN working USING (run)
LEFT JOIN noted USING (run)
LEFT JOIN emptied USING (run)
LEFT JOIN (SELECT run, max(lost_launches_pct) AS lost_launches_pct FROM _lost_launches GROUP BY run) USING (run)
