-- A process without steps has no end on the host: what follows its last work is the capture's edge.
SELECT process, run_number, coalesce(w.step, -1) AS step, window_start_ns - origin_ns AS start, window_end_ns - origin_ns AS "end",
  least(coalesce(s.host_end_ns, window_start_ns), window_end_ns) - origin_ns AS host_end, w.step IS NOT NULL AS is_step,
  coalesce(s.start_ns, window_start_ns) - origin_ns AS host_start,
  if(position > 1, before_ns, 0) AS pause
FROM _step_windows w
JOIN replayed p ON p.run = w.run AND p.trace_id = w.trace_id AND p.pid IS NOT DISTINCT FROM w.pid
LEFT JOIN steps s ON s.run = w.run AND s.trace_id = w.trace_id AND s.pid IS NOT DISTINCT FROM w.pid AND s.step = w.step
ORDER BY process, position
