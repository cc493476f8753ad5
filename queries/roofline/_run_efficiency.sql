-- What is the MFU of a typical step of each run's main phase?
-- grain: run
SELECT e.run, avg(mfu_pct) AS mfu_pct, avg(covered_pct) AS covered_pct, avg(flop) AS flop
FROM step_efficiency e
JOIN _step_flags f
  ON f.run = e.run AND f.trace_id = e.trace_id AND f.pid IS NOT DISTINCT FROM e.pid
    AND f.step IS NOT DISTINCT FROM e.step
JOIN _run_processes p
  ON p.run = e.run AND p.trace_id = e.trace_id AND p.pid IS NOT DISTINCT FROM e.pid
    AND p.phase IS NOT DISTINCT FROM e.phase
WHERE is_central
GROUP BY e.run
