-- What do the findings precision, top_kernel and those from counters cost each run, and what stands behind them?
-- grain: run, finding
WITH labelled AS (
  SELECT s.*, coalesce(label, _kernel_label(name, short_name, NULL::VARCHAR, NULL::VARCHAR)) AS label
  FROM _kernel_savings s
  LEFT JOIN _kernel_labels USING (run, name)
),
summed AS (
  SELECT run, finding, sum(cost_pct) AS cost_pct, sum(saved_pct) AS saved_pct, least(sum(wall_pct) FILTER (finding <> 'precision' OR precision IS NOT NULL), 100) AS wall_pct,
    first(label ORDER BY finding = 'precision' AND precision IS NULL, saved_pct DESC, name) AS target, max(peak_pct) AS peak_pct,
    max(saved_share) AS saved_share, max(threads) AS threads,
    if(bool_and(is_compute_bound), 'arithmetic', 'memory') AS bound,
    string_agg(DISTINCT replace(precision, 'tf32', 'TF32'), ' and ' ORDER BY replace(precision, 'tf32', 'TF32')) AS types
  FROM labelled
  GROUP BY run, finding
)
SELECT
  run,
  finding, -- precision, top_kernel, or a finding of kernel_faults.
  round(cost_pct * whole_ns / 100)::BIGINT AS cost_ns, -- What it could save beyond the other findings, over all typical steps.
  cost_pct, -- That as a share of wall time.
  saved_pct, -- What it could save by itself, likewise.
  target, -- The kernel with most to save.
  peak_pct,
  -- The numbers behind it.
  coalesce(measured_evidence, if(finding = 'precision',
    printf('matrix work in %s takes %.0f%% of wall time; the largest part is %s', types, wall_pct, target),
    printf('%s of wall time is %s', if(wall_pct < 1, 'under 1%', printf('%.0f%%', wall_pct)), target) || coalesce(
      printf(', at %.0f%% of the peak of the GPU''s %s', peak_pct, bound),
      if(threads BETWEEN 1 AND 16, printf('; its blocks of %d threads leave most of each warp idle', threads), '')
      || if(saved_share < 0.005, '; it moves its data as fast as the GPU''s memory allows, or faster',
        printf('; its roofline limit is unknown, so tuning is assumed to gain %.0f%% of it', 100 * saved_share))))) AS evidence
FROM summed
JOIN (SELECT run, sum(total_ns) AS whole_ns FROM _split GROUP BY run) USING (run)
LEFT JOIN (SELECT run, finding, evidence AS measured_evidence FROM _counter_findings WHERE finding <> 'top_kernel')
  USING (run, finding)
WHERE finding = 'top_kernel' OR saved_pct >= 0.1
