-- What should be changed in each run first, and how much time would that save?
-- Ranked by what a replay gains, and by cost where there is no replay. What costs much and gains nothing is last.
-- Each lost nanosecond is charged to one cause, so costs add up, and gains do not. They rest on the steps that typical
-- values do, in all phases; one_off_cost and slow_steps are what the others take beyond those. Costs under 0.1% are
-- left out. time_ledger and cause_slices lead down to the rows.
-- grain: run, finding
-- check: cost_pct BETWEEN 0 AND 100
-- check: low_pct <= gain_pct AND gain_pct <= high_pct
-- order: position, cost_ns DESC NULLS LAST, finding
-- show: position, finding, gain_pct, cost_pct, target
-- storage: summary
-- pending: 'not_computed' AS finding, 'Run `tracewh refresh`, or query findings_uncached. For a pruned run, see its caveats.' AS advice
-- start here: 2
-- keywords: bottleneck, advice, speedup, slow
WITH replayed AS (
  SELECT *, finding IN ('launch_bound', 'kernel_gaps') AS is_graph FROM finding_gains JOIN _finding_candidates USING (run, finding)
),
gains AS (
  -- A graph frees the host of more than launching, so it mends several findings. Its gain goes to the costliest of
  -- those that gain about as much, and the others are ranked by their cost.
  SELECT run, finding, gain_ns, gain_pct, low_pct, high_pct, then_bound
  FROM replayed own
  ANTI JOIN replayed other ON other.run = own.run AND own.is_graph
    AND (other.is_graph OR other.finding IN ('input_bound', 'slow_host', 'blocking_sync', 'allocation'))
    AND (other.worth_pct, other.finding) > (own.worth_pct, own.finding) AND other.gain_pct >= own.gain_pct * 2 / 3
  -- Likewise, the host's long pauses may be mostly the cost of launching.
  ANTI JOIN (FROM replayed WHERE finding = 'launch_bound') launching ON launching.run = own.run
    AND own.finding = 'slow_host' AND own.gain_pct > 2 * own.worth_pct AND launching.worth_pct > 2 * own.worth_pct
    AND launching.gain_pct >= own.gain_pct
),
fitting AS (
  SELECT run, finding, arg_min(advice, precedence) AS advice FROM _programs JOIN _advice USING (trait) GROUP BY run, finding
),
judged AS (
  SELECT *, coalesce(gain_pct < 1 AND gain_pct < worth_pct / 4, false) AS is_hidden,
    coalesce(gain_pct, worth_pct) AS merit_pct
  FROM _finding_candidates
  LEFT JOIN gains USING (run, finding)
  LEFT JOIN (SELECT *, true AS is_in_edges FROM _edge_findings) USING (run, finding)
)
SELECT
  run,
  finding, -- launch_bound, input_bound, precision, top_kernel, or another of finding_kinds.
  cost_ns, -- The wall time that it costs, over all steps; NULL if that cannot be known.
  cost_pct, -- That as a share of wall time; NULL for time beyond the typical steps, if shares would add up to over 100.
  -- The numbers behind it.
  concat_ws('; ', evidence, CASE
    WHEN is_in_edges THEN 'it lies before the first or after the last GPU work, which a replay leaves as it is'
    WHEN is_hidden THEN 'fixing it alone gains almost nothing, because the step then waits for ' || MAP {
      'host': 'the host', 'compute': 'other GPU work', 'communication': 'communication', 'copy': 'copies',
      'latency': 'launches to arrive', 'unexplained': 'something that was not recorded'}[then_bound]
  END) AS evidence,
  coalesce(f.advice, k.advice) AS advice, -- What to try next.
  -- Its place in the run's list; 1 is first. NULL for a run that version 0.1 pruned.
  row_number() OVER (PARTITION BY run ORDER BY
    CASE WHEN merit_pct >= 1 THEN 0 WHEN finding = 'top_kernel' THEN if(is_hidden, 3, 1) WHEN is_hidden THEN 4 ELSE 2 END,
    round(merit_pct, 6) DESC, cost_ns DESC, finding) AS position,
  target, -- The kernel, function, call or rank to look at first; NULL if there is no one such.
  gain_ns, -- What a step would save in a replay with it fixed, in the mean over all phases; NULL without a replay, or if another finding is credited with it.
  gain_pct, -- That as a share of the job's time.
  low_pct, high_pct
FROM judged
JOIN finding_kinds k USING (finding)
LEFT JOIN fitting f USING (run, finding)
