-- What costs each run the most time, and what can be done about it?
-- Ranked by cost. Each lost nanosecond is charged to one cause, so costs add up; each is the most that could
-- be won. They rest on the steps that typical values do; one_off_cost and slow_steps are what the others take beyond
-- those. Costs under 0.1% are left out. time_ledger and cause_slices lead down to the rows.
-- grain: run, finding
-- check: cost_pct BETWEEN 0 AND 100
-- order: cost_ns DESC NULLS LAST, finding
-- storage: summary
-- pending: 'not_computed' AS finding, 'Run `tracewh refresh`, or query findings_uncached. For a pruned run, see its caveats.' AS advice
WITH costs AS (
  SELECT run, finding, cost_ns,
    if(is_beyond AND sum(c.cost_pct) OVER (PARTITION BY run) > 100, NULL, c.cost_pct) AS cost_pct,
    printf('%s of %s', human_time(cost_ns), human_time(wall_ns))
    || if(steps > 0, printf(', in %d of %d steps', steps_hit, steps), '')
    || if(finding = 'one_off_cost' AND module_load_ns < cost_ns,
      printf('; %s is warm-up beyond a typical step', human_time(cost_ns - module_load_ns)), '') AS amount,
    finding <> 'one_off_cost' OR module_load_ns > 0 AS has_evidence
  FROM _finding_costs c
  WHERE c.cost_pct >= 0.1
),
timed AS (
  SELECT c.run, c.finding, cost_ns, cost_pct, concat_ws('; ', amount, if(has_evidence, e.evidence, NULL)) AS evidence
  FROM costs c
  LEFT JOIN _finding_evidence e ON e.run = c.run AND e.finding = c.finding
),
untimed AS (
  -- Replays show a grid that is too small, but not what it costs the job.
  SELECT run, 'small_grid' AS finding, NULL, NULL, first(
    printf('most of all %s: %d blocks for %d multiprocessors, in a replay', short_name[:90], blocks, sm_count)
    ORDER BY duration_ns DESC, trace_id, event_id)
  FROM small_grids
  ANTI JOIN gpu_time USING (run)
  GROUP BY run
),
with_graphs AS (
  SELECT run, finding, advice AS advice_with_graphs
  FROM (SELECT DISTINCT run FROM runtime_summary WHERE contains(name, 'GraphLaunch'))
  CROSS JOIN (VALUES
    ('launch_bound', 'Cut the host''s work between launches: move more of the step into the graphs that it already has, or use a larger batch. See graph_launches and idle_gaps.'),
    ('kernel_gaps', 'The work was launched in time. Fuse short kernels. See short_kernels and kernel_sequences.')
  ) AS changed(finding, advice)
)
SELECT
  run,
  finding, -- launch_bound, input_bound, straggler, blocking_sync, or another of finding_kinds.
  cost_ns, -- The wall time that it costs, over all steps; NULL if that cannot be known.
  cost_pct, -- That as a share of wall time; NULL for time beyond the typical steps, if shares would add up to over 100.
  evidence, -- The numbers behind it.
  coalesce(advice_with_graphs, advice) AS advice -- What to try next.
FROM (FROM timed UNION ALL FROM untimed)
JOIN finding_kinds USING (finding)
LEFT JOIN with_graphs USING (run, finding)
