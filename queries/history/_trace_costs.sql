-- What does each kernel cost a process in a typical step of its main phase?
-- grain: trace_id, pid, kind, name, op_name
-- storage: summary
-- stored as: trace_costs
SELECT run, trace_id, pid, kind, name, op_name, class, calls, step_ns, solo_ns FROM _step_costs WHERE is_main
