-- A lane is one GPU of one process. Its windows follow each other, and do not overlap.
CREATE OR REPLACE TEMP TABLE lane_windows AS
SELECT dense_rank() OVER (ORDER BY m.number, l.pid, l.device) - 1 AS lane, m.number AS trace, l.trace_id,
  l.pid::VARCHAR AS pid, l.device, s.rank, s.step, window_start_ns AS start, window_end_ns AS "end"
FROM _lanes l
JOIN _step_windows s ON s.trace_id = l.trace_id AND s.pid IS NOT DISTINCT FROM l.pid
JOIN _manifest m ON m.trace_id = l.trace_id
WHERE window_end_ns > window_start_ns
