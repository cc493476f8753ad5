-- Which windows count, in the order of windows.sql: the central ones of the main phase, or with $1, of all phases.
-- Each stands for its share of its phase's typical steps.
SELECT coalesce(is_typical AND (is_central OR NOT is_slow) AND r.weight > 0 AND ($1 OR s.is_main), false) AS is_usual,
  if(coalesce(is_central AND r.weight > 0 AND ($1 OR s.is_main), false), greatest(s.typical_steps / s.central_steps, 1), 0)
    ::DOUBLE AS stands_for,
  (dense_rank() OVER (ORDER BY process, w.phase) - 1)::INTEGER AS phase,
  coalesce(if(s.is_main, r.wall_ns, s.wall_ns), 0)::DOUBLE AS typical_ns,
  coalesce(s.compute_ns + s.exposed_copy_ns, 0)::DOUBLE AS busy_ns
FROM _step_windows w
JOIN replayed p ON p.run = w.run AND p.trace_id = w.trace_id AND p.pid IS NOT DISTINCT FROM w.pid
LEFT JOIN _step_flags f
  ON f.run = w.run AND f.trace_id = w.trace_id AND f.pid IS NOT DISTINCT FROM w.pid AND f.step IS NOT DISTINCT FROM w.step
LEFT JOIN _phase_steps s
  ON s.run = w.run AND s.trace_id = w.trace_id AND s.pid IS NOT DISTINCT FROM w.pid AND s.phase IS NOT DISTINCT FROM w.phase
LEFT JOIN _run_processes r ON r.run = w.run AND r.trace_id = w.trace_id AND r.pid IS NOT DISTINCT FROM w.pid
ORDER BY process, position
