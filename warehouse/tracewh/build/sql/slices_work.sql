-- All of a GPU's work counts for each of its lanes, whoever launched it.
SELECT lane, start_ns AS start, end_ns AS "end",
  (CASE activity WHEN 'compute' THEN 0 WHEN 'communication' THEN 1 ELSE 2 END)::TINYINT AS state
FROM gpu_work w
JOIN (SELECT DISTINCT lane, trace_id, device FROM lane_windows) l
  ON l.trace_id = w.trace_id AND l.device IS NOT DISTINCT FROM w.device
