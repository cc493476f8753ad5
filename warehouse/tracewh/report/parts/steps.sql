SELECT step, max(flag) AS flag, max(phase) AS phase, avg(wall_ns) AS wall_ns, avg(compute_ns) AS compute_ns,
  avg(exposed_comm_ns) AS exposed_comm_ns, avg(exposed_copy_ns) AS exposed_copy_ns, avg(idle_ns) AS idle_ns
FROM step_summary s
SEMI JOIN _run_processes p ON p.run = s.run AND p.trace_id = s.trace_id AND p.pid IS NOT DISTINCT FROM s.pid
WHERE run = $run
GROUP BY step
ORDER BY step
