SELECT m.number AS trace, coalesce(w.device, -1) AS device, hash(w.pid) AS process, coalesce(w.step, -1) AS step,
  coalesce(c.call_event_id, -1) AS call, w.event_id, w.start_ns AS start, w.end_ns AS "end",
  (CASE activity WHEN 'compute' THEN 0 WHEN 'communication' THEN 1 ELSE 2 END)::TINYINT AS activity
FROM gpu_work w
JOIN _manifest m ON m.trace_id = w.trace_id
LEFT JOIN correlations c ON c.trace_id = w.trace_id AND c.gpu_event_id = w.event_id
