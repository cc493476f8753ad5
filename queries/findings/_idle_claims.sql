-- Which stretches of a GPU's idle time could each cause explain?
-- Work cannot start until about 20 µs after its call returns, so that long is still the host's doing. A gap over
-- 5 ms is not the cost of launching. A claim without a cause or a length is none.
WITH gaps AS (
  SELECT w.run, w.trace_id, w.pid, w.device, w.start_ns, w.gap_ns, l.call_end_ns,
    coalesce(w.start_ns - w.gap_ns, -(1::BIGINT << 62)) AS gap_start_ns,
    least(greatest(l.call_end_ns + 20_000, gap_start_ns), w.start_ns) AS ready_ns
  FROM _gpu_coverage w
  LEFT JOIN _gpu_launches l ON l.run = w.run AND l.trace_id = w.trace_id AND l.gpu_event_id = w.event_id
  WHERE w.gap_ns IS DISTINCT FROM 0
),
empty_graphs AS (
  SELECT r.run, r.trace_id, r.pid, r.end_ns
  FROM runtime_calls r
  ANTI JOIN correlations c ON c.run = r.run AND c.trace_id = r.trace_id AND c.call_event_id = r.event_id
  WHERE r.name LIKE '%GraphLaunch%'
)
SELECT run, trace_id, NULL::VARCHAR AS pid, device,
  unnest([if(gap_ns <= 5_000_000, 'host_late', NULL),
    CASE WHEN call_end_ns IS NULL THEN 'unknown' WHEN start_ns - ready_ns > 1_000_000 THEN 'held_back'
      ELSE 'queued' END]) AS cause,
  unnest([gap_start_ns, ready_ns]) AS start_ns, unnest([ready_ns, start_ns]) AS end_ns
FROM gaps
UNION ALL
-- A graph whose work was not recorded may have run until the next work that was.
SELECT e.run, e.trace_id, e.pid, NULL, 'unknown', e.end_ns, coalesce(g.start_ns, 1::BIGINT << 62)
FROM empty_graphs e
ASOF LEFT JOIN (FROM gaps SEMI JOIN empty_graphs USING (run, trace_id)) g
  ON g.run = e.run AND g.trace_id = e.trace_id AND g.pid = e.pid AND g.start_ns >= e.end_ns
UNION ALL
SELECT run, trace_id, pid, NULL, 'idle_ends', unnest([window_start_ns, gpu_start_ns + gpu_span_ns]),
  unnest([gpu_start_ns, window_end_ns])
FROM _step_windows
WHERE step IS NULL
UNION ALL
SELECT run, trace_id, pid, NULL, cause, start_ns, end_ns FROM _host_stalls
