-- Which stretches of the critical path are those of typical steps?
SELECT p.*, phase
FROM _path p
JOIN _step_flags f
  ON f.run = p.run AND f.trace_id = p.trace_id AND f.pid IS NOT DISTINCT FROM p.pid
    AND f.step IS NOT DISTINCT FROM p.step
WHERE is_typical
