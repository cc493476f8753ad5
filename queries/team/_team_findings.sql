-- What are the rows of team_findings, if only the chosen runs count? NULL chooses all.
CREATE MACRO _team_findings(chosen) AS TABLE
SELECT finding, sum(cost_pct / 100 * gpus) AS cost_gpus,
  pct(cost_gpus, (SELECT sum(gpus) FROM _counted_runs(chosen))) AS cost_share_pct,
  sum(gain_pct / 100 * gpus) AS gain_gpus,
  list(job ORDER BY cost_pct * gpus DESC NULLS LAST, job) AS jobs
FROM _counted_runs(chosen)
JOIN findings USING (run)
WHERE finding <> 'not_computed'
GROUP BY finding
