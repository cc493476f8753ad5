-- Which findings cost the most GPU time across all jobs?
-- Jobs are weighted as in team_kernels: a finding that costs a quarter of the time of a job on 8 GPUs costs 2 GPUs.
-- A job adds nothing to a figure that is not known for it. The gains of different findings do not add up.
-- grain: finding
-- order: cost_gpus DESC NULLS LAST, gain_gpus DESC NULLS LAST
-- spans: all runs
SELECT
  finding, -- The finding, as in findings.
  cost_gpus, -- The GPUs that it costs: its share of each job's time, times that job's GPUs.
  cost_share_pct, -- That as a share of all jobs' GPUs.
  gain_gpus, -- The GPUs that fixing it would free, in the jobs that have a replay of that; NULL if none has.
  jobs -- The jobs that have it, those in which it costs most first.
FROM _team_findings(NULL)
