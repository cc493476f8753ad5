-- What bounds each run's typical steps: the GPU's work, communication, the host, or latency?
-- grain: run, bound
-- order: share_pct DESC
-- keywords: bottleneck
SELECT
  run, -- The run that it belongs to.
  bound,
  sum(duration_ns)::BIGINT AS path_ns, -- Its time on the critical path, over all typical steps and processes.
  pct(path_ns, sum(path_ns) OVER (PARTITION BY run)) AS share_pct -- That as a share of their wall time.
FROM _typical_path
GROUP BY run, bound
