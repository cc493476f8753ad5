-- Which GPU work ran in graphs whose capture the run lacks, and so has no operator of its own?
-- grain: run, name, class
-- storage: summary
-- empty without: runtime_calls WHERE name LIKE '%GraphLaunch%'
-- empty without: graph_runs
WITH in_graphs AS (
  SELECT k.run, name, class, duration_ns
  FROM (FROM _kernels SEMI JOIN (FROM runtime_calls WHERE name LIKE '%GraphLaunch%') USING (run, trace_id)) k
  JOIN _gpu_launches l ON l.run = k.run AND l.trace_id = k.trace_id AND l.gpu_event_id = k.event_id
  ANTI JOIN _graph_matches m ON m.run = k.run AND m.trace_id = k.trace_id AND m.event_id = k.event_id
  WHERE call_name LIKE '%GraphLaunch%'
  UNION ALL
  SELECT run, name, 'graph', duration_ns FROM graph_runs WHERE time_fault IS NULL
)
SELECT
  run,
  name, -- The kernel, or a graph that was recorded as a whole.
  class, -- The kernel's class, or graph.
  sum(duration_ns)::BIGINT AS total_ns -- Its time in such graphs.
FROM in_graphs
GROUP BY run, name, class
