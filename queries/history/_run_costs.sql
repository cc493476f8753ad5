-- What are the rows of run_costs? Stored, so that a long history takes no joins.
-- grain: run, kind, name, op_name
-- storage: summary
SELECT
  c.run,
  kind,
  name,
  op_name,
  any_value(class) AS class, -- The kernel's class; graph or host otherwise.
  sum(calls * weight / gpus) AS calls, -- How often it runs in a typical step.
  sum(step_ns * weight / gpus) AS step_ns, -- The sum of its durations in a typical step.
  sum(solo_ns * weight / gpus) AS solo_ns -- The part of that in which no other compute ran beside it.
FROM _trace_costs c
JOIN _run_processes p ON p.run = c.run AND p.trace_id = c.trace_id AND p.pid IS NOT DISTINCT FROM c.pid
SEMI JOIN (FROM _run_figures WHERE basis = 'timeline') r ON r.run = c.run
GROUP BY c.run, kind, name, op_name
UNION ALL
SELECT run, 'kernel', name, NULL, any_value(class), sum(calls), sum(total_ns), sum(total_ns)
FROM kernel_summary
SEMI JOIN _run_figures USING (run, basis)
WHERE basis <> 'timeline'
GROUP BY run, name
