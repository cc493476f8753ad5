SELECT process, run_number, coalesce(w.step, -1) AS step, window_start_ns - origin_ns AS start, window_end_ns - origin_ns AS "end",
  coalesce(s.host_end_ns, o.end_ns, window_start_ns) - origin_ns AS host_end, if(position > 1, before_ns, 0) AS pause
FROM step_windows w
JOIN replayed p ON p.run = w.run AND p.trace_id = w.trace_id AND p.pid IS NOT DISTINCT FROM w.pid
LEFT JOIN steps s ON s.run = w.run AND s.trace_id = w.trace_id AND s.pid IS NOT DISTINCT FROM w.pid AND s.step = w.step
LEFT JOIN processes o ON o.run = w.run AND o.trace_id = w.trace_id AND o.pid IS NOT DISTINCT FROM w.pid AND w.step IS NULL
ORDER BY process, position
