-- Which windows count, in the order of windows.sql. The chosen ones are those of the run's typical step.
SELECT coalesce(is_typical AND (is_central OR NOT is_slow) AND r.weight > 0
    AND r.phase IS NOT DISTINCT FROM w.phase, false) AS is_usual,
  is_usual AND coalesce(is_central, false) AS is_chosen,
  coalesce(r.wall_ns, 0)::DOUBLE AS typical_ns,
  coalesce(r.compute_ns + r.exposed_copy_ns, 0)::DOUBLE AS busy_ns
FROM _step_windows w
JOIN replayed p ON p.run = w.run AND p.trace_id = w.trace_id AND p.pid IS NOT DISTINCT FROM w.pid
LEFT JOIN _step_flags f
  ON f.run = w.run AND f.trace_id = w.trace_id AND f.pid IS NOT DISTINCT FROM w.pid AND f.step IS NOT DISTINCT FROM w.step
LEFT JOIN _run_processes r ON r.run = w.run AND r.trace_id = w.trace_id AND r.pid IS NOT DISTINCT FROM w.pid
ORDER BY process, position
