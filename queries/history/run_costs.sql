-- What does each kernel cost in a typical step of each run's main phase?
-- The mean over the run's GPUs. Without steps or without a timeline, the cost in the whole run.
-- grain: run, kind, name, op_name
-- order: step_ns DESC
SELECT run, kind, name, op_name, class, calls, step_ns, solo_ns
FROM _run_costs
WHERE kind IS NOT NULL -- Not the row of a run that is not summarised yet.
