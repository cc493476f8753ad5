-- Which findings cost the most GPU time across all jobs?
-- Jobs are weighted as in team_kernels: a finding that costs a quarter of the time of a job on 8 GPUs costs 2 GPUs.
-- A job adds nothing to a figure that is not known for it. The gains of different findings do not add up.
-- grain: finding
-- order: cost_gpus DESC NULLS LAST, gain_gpus DESC NULLS LAST
-- spans: all runs
WITH counted AS MATERIALIZED (
  FROM counted_runs
)
SELECT
  finding, -- The finding, as in findings.
  sum(cost_pct / 100 * gpus) AS cost_gpus, -- The GPUs that it costs: its share of each job's time, times that job's GPUs.
  pct(cost_gpus, (SELECT sum(gpus) FROM counted)) AS cost_share_pct, -- That as a share of all jobs' GPUs.
  sum(gain_pct / 100 * gpus) AS gain_gpus, -- The GPUs that fixing it would free, in the jobs that have a replay of that; NULL if none has.
  list(job ORDER BY cost_pct * gpus DESC NULLS LAST, job) AS jobs -- The jobs that have it, those in which it costs most first.
FROM counted
JOIN findings USING (run)
WHERE finding <> 'not_computed'
GROUP BY finding
