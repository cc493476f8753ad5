-- What was each GPU doing at every moment of every step, and which of the claims in the table of this name were open?
-- One sort of all edges answers both. The claims of one cause must have one bit of their own, from the lowest 32.
-- store/moments.py has a twin, which gives the summaries of large traces the same sums.
CREATE MACRO _moments(given) AS TABLE
WITH lanes AS (
  -- A number is far lighter to sort than three columns.
  SELECT *, row_number() OVER (PARTITION BY run ORDER BY trace_id, pid, device)::INTEGER AS lane FROM _lanes
),
stretches AS (
  -- Each adds to two running sums while it lasts. The first has a count of 20 bits for each activity.
  SELECT l.run, lane, w.start_ns, w.end_ns,
    1::BIGINT << CASE w.activity WHEN 'compute' THEN 40 WHEN 'communication' THEN 20 ELSE 0 END AS running,
    0::BIGINT AS open
  FROM gpu_work w
  JOIN lanes l ON l.run = w.run AND l.trace_id = w.trace_id AND l.device IS NOT DISTINCT FROM w.device
  UNION ALL
  -- The second has the window's position, above the bits of the claims.
  SELECT l.run, lane, s.window_start_ns, s.window_end_ns, 0, s.position << 32
  FROM step_windows s
  JOIN lanes l ON l.run = s.run AND l.trace_id = s.trace_id AND l.pid IS NOT DISTINCT FROM s.pid
  WHERE s.window_end_ns > s.window_start_ns
  UNION ALL
  -- Claims of one cause are cut so as not to overlap.
  SELECT l.run, lane, greatest(c.start_ns, max(c.end_ns) OVER (
    PARTITION BY l.run, lane, flag ORDER BY c.start_ns
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  )) AS from_ns, c.end_ns, 0, flag
  FROM query_table(given) c
  JOIN lanes l ON l.run = c.run AND l.trace_id = c.trace_id
  WHERE c.end_ns > c.start_ns AND (c.pid IS NULL OR c.pid = l.pid) AND (c.device IS NULL OR c.device = l.device)
  QUALIFY c.end_ns > from_ns
),
swept AS (
  SELECT run, lane, time_ns, lead(time_ns) OVER so_far AS next_ns,
    (sum(sign * running) OVER so_far)::BIGINT AS running, (sum(sign * open) OVER so_far)::BIGINT AS open
  FROM (SELECT *, unnest([start_ns, end_ns]) AS time_ns, unnest([1, -1]) AS sign FROM stretches)
  WINDOW so_far AS (PARTITION BY run, lane ORDER BY time_ns ROWS UNBOUNDED PRECEDING)
)
SELECT
  s.run,
  s.trace_id,
  s.pid,
  s.rank,
  l.device,
  s.step,
  CASE WHEN running >> 40 > 0 THEN 'compute' WHEN running >> 20 > 0 THEN 'communication' WHEN running > 0 THEN 'copy'
    ELSE 'idle' END AS state,
  open & ((1::BIGINT << 32) - 1) AS claimed,
  time_ns AS start_ns,
  next_ns AS end_ns
FROM swept e
JOIN (lanes l JOIN step_windows s ON s.run = l.run AND s.trace_id = l.trace_id AND s.pid IS NOT DISTINCT FROM l.pid)
  ON l.run = e.run AND l.lane = e.lane AND s.position = open >> 32
WHERE next_ns > time_ns
