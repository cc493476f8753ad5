-- Without the wait for ranks that began the capture later, as in the typical step.
WITH waits AS (
  SELECT trace_id, pid, step, sum(if(cause = 'start_skew', duration_ns, 0)) / count(DISTINCT coalesce(device, -1)) AS ns
  FROM time_ledger
  WHERE run = $run
  GROUP BY trace_id, pid, step
)
SELECT s.step, max(flag) AS flag, max(phase) AS phase, avg(coalesce(w.ns, 0)) AS skew_ns,
  avg(wall_ns) - skew_ns AS wall_ns, avg(compute_ns) AS compute_ns, avg(exposed_comm_ns) - skew_ns AS exposed_comm_ns,
  avg(exposed_copy_ns) AS exposed_copy_ns, avg(idle_ns) AS idle_ns
FROM step_summary s
SEMI JOIN _run_processes p ON p.run = s.run AND p.trace_id = s.trace_id AND p.pid IS NOT DISTINCT FROM s.pid
LEFT JOIN waits w ON w.trace_id = s.trace_id AND w.pid IS NOT DISTINCT FROM s.pid AND w.step IS NOT DISTINCT FROM s.step
WHERE run = $run
GROUP BY s.step
ORDER BY s.step
