-- What does each operator cost a process, by its shapes, in a typical step of its main phase?
-- grain: trace_id, pid, name, input_dims
-- storage: summary
SELECT w.run, w.trace_id, w.pid, coalesce(model_name, op_name) AS name, coalesce(model_dims, input_dims) AS input_dims,
  count(DISTINCT (launch_id, coalesce(model_event_id, op_event_id))) / any_value(central_steps) AS calls,
  sum(duration_ns) / any_value(central_steps) AS step_ns
FROM _work_origins w
JOIN _step_flags f
  ON f.run = w.run AND f.trace_id = w.trace_id AND f.pid IS NOT DISTINCT FROM w.pid
    AND f.step IS NOT DISTINCT FROM w.step
JOIN typical_step t
  ON t.run = f.run AND t.trace_id = f.trace_id AND t.pid IS NOT DISTINCT FROM f.pid
    AND t.phase IS NOT DISTINCT FROM f.phase
WHERE is_central AND w.input_dims IS NOT NULL AND activity <> 'communication'
GROUP BY w.run, w.trace_id, w.pid, coalesce(model_name, op_name), coalesce(model_dims, input_dims)
