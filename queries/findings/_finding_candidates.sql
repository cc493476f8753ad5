-- What does each finding cost, before any is replayed?
-- grain: run, finding
-- storage: temporary
WITH slowest AS (
  SELECT run, max(slow_ns) AS slowest_ns
  FROM (SELECT run, sum(slow_ns / gpus) AS slow_ns FROM _long_steps GROUP BY run, step)
  GROUP BY run
),
costs AS (
  SELECT run, finding, cost_ns, c.cost_pct, is_beyond,
    -- A capture holds few of a job's steps, and its warm-up comes only once. The job is taken to have a hundred or more.
    -- Nothing shows that the slowest step comes again, either.
    CASE
      WHEN finding = 'one_off_cost' AND is_beyond AND steps > 1 THEN cost_ns
      WHEN finding = 'slow_steps' THEN least(coalesce(slowest_ns, 0), cost_ns)
      ELSE 0
    END AS once_ns,
    least(c.cost_pct * (1 - once_ns / greatest(cost_ns, 1)) + coalesce(pct(once_ns, once_ns + 100 * step_ns), 100),
      c.cost_pct)
    -- Without steps, a start that is shorter than the GPU's work counts a tenth, as jobs outlast their captures.
    / if(finding = 'one_off_cost' AND steps = 0 AND cost_ns < compute_ns, 10, 1) AS worth_pct,
    printf('%s of %s', human_time(cost_ns), human_time(wall_ns))
    || if(steps > 0, printf(', in %d of %d steps', steps_hit, steps), '')
    || if(finding = 'one_off_cost' AND module_load_ns < cost_ns,
      printf(if(steps = 0, '; %s passes before the first GPU work, and is counted as start-up',
        '; %s is warm-up beyond a typical step'), human_time(cost_ns - module_load_ns)), '') AS amount,
    finding <> 'one_off_cost' OR module_load_ns > 0 AS has_evidence
  FROM _finding_costs c
  LEFT JOIN (
    SELECT run, sum(total_ns) / max(steps) AS step_ns, sum(total_ns) FILTER (part = 'compute') AS compute_ns
    FROM _split
    GROUP BY run
  ) USING (run)
  LEFT JOIN slowest USING (run)
  WHERE c.cost_pct >= 0.1
),
timed AS (
  SELECT c.run, c.finding, cost_ns, cost_pct, worth_pct, is_beyond,
    concat_ws('; ', amount, if(has_evidence, e.evidence, NULL)) AS evidence, if(has_evidence, t.target, NULL) AS target
  FROM costs c
  LEFT JOIN _finding_evidence e ON e.run = c.run AND e.finding = c.finding
  LEFT JOIN _finding_targets t ON t.run = c.run AND t.finding = c.finding
  UNION ALL
  SELECT run, finding, cost_ns, cost_pct, saved_pct, false, evidence, target FROM _kernel_findings
  UNION ALL
  SELECT run, finding, cost_ns, cost_pct, saved_pct, false, evidence, target
  FROM _counter_findings
  WHERE saved_pct IS NOT NULL
  UNION ALL
  -- Where no counter was collected, replays still show a grid that is too small, but not what it costs the job.
  SELECT run, 'small_grid', NULL, NULL, NULL, false, first(
      printf('the largest part is %s: %d blocks for %d multiprocessors, in a replay', short_name[:90], blocks, sm_count)
      ORDER BY duration_ns DESC, trace_id, event_id),
    first(_kernel_label(name, short_name, op_name, NULL::VARCHAR) ORDER BY duration_ns DESC, trace_id, event_id)
  FROM small_grids
  ANTI JOIN gpu_time USING (run)
  ANTI JOIN (FROM _counter_findings WHERE finding = 'small_grid') USING (run)
  GROUP BY run
)
SELECT
  run, finding, cost_ns,
  if(is_beyond AND sum(t.cost_pct) OVER (PARTITION BY run) > 100, NULL, t.cost_pct) AS cost_pct, -- As in findings.
  worth_pct, -- What fixing it alone is estimated to win, as a share of wall time.
  evidence, -- The numbers behind it.
  target -- What to change.
FROM timed t
