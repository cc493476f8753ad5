SELECT lane, start_ns AS start, end_ns AS "end", precedence::TINYINT AS precedence
FROM _time_claims c
JOIN slice_causes USING (cause)
JOIN (SELECT DISTINCT lane, trace_id, pid, device FROM lane_windows) l ON l.trace_id = c.trace_id
WHERE (c.pid IS NULL OR c.pid = l.pid) AND (c.device IS NULL OR c.device = l.device)
