-- When did each GPU stand idle, why, and what was the host doing?
-- Every stretch of idle time inside the steps' windows. cause_slices splits a gap that has several causes.
-- grain: trace_id, pid, device, start_ns
-- check: cause_ns BETWEEN 1 AND duration_ns
-- order: duration_ns DESC
-- start here: 9
-- keywords: bubble, dataloader
WITH parts AS (
  SELECT run, trace_id, pid, rank, device, gap_start_ns, cause, sum(duration_ns) AS cause_ns, max(step) AS step
  FROM _slices
  WHERE gap_start_ns IS NOT NULL
  GROUP BY run, trace_id, pid, rank, device, gap_start_ns, cause
),
gaps AS (
  SELECT run, trace_id, pid, rank, device, gap_start_ns AS start_ns, gap_start_ns + sum(cause_ns)::BIGINT AS end_ns,
    max(step) AS step, arg_max(cause, (cause_ns, cause)) AS cause, max(cause_ns) AS cause_ns
  FROM parts
  GROUP BY run, trace_id, pid, rank, device, gap_start_ns
),
long_events AS (
  -- The event that is named holds the gap's middle. Filing each event under the one or two cells that it
  -- touches, on a grid of its own size, finds it by equality: a range join would be quadratic.
  SELECT run, trace_id, pid, event_id, name, start_ns, end_ns, duration_ns, first_start_ns IS NULL AS is_aside,
    2::BIGINT << floor(log2(duration_ns))::BIGINT AS cell_ns,
    unnest(list_distinct([start_ns // cell_ns, end_ns // cell_ns])) AS cell
  FROM events
  LEFT JOIN _launching_threads USING (run, trace_id, pid, tid)
  WHERE duration_ns BETWEEN 500_000 AND 1::BIGINT << 60 AND self_ns IS NOT NULL
),
long_gaps AS (
  SELECT g.*, cell_ns, (start_ns + (end_ns - start_ns) // 2) // cell_ns AS cell
  FROM gaps g
  JOIN (SELECT DISTINCT run, trace_id, cell_ns FROM long_events) USING (run, trace_id)
  WHERE end_ns - start_ns >= 1_000_000
),
doing AS (
  SELECT g.run, g.trace_id, g.pid, g.device, g.start_ns,
    first(name ORDER BY -least(filled, 0.5), is_aside, duration_ns, event_id DESC) AS name
  FROM (
    SELECT g.*, e.name, e.is_aside, e.duration_ns, e.event_id,
      (least(e.end_ns, g.end_ns) - greatest(e.start_ns, g.start_ns)) / (g.end_ns - g.start_ns) AS filled
    FROM long_gaps g
    JOIN long_events e USING (run, trace_id, pid, cell_ns, cell)
  ) g
  WHERE filled >= 0.2
  GROUP BY g.run, g.trace_id, g.pid, g.device, g.start_ns
),
following AS (
  SELECT run, trace_id, device, start_ns, min(event_id) AS event_id
  FROM gpu_work
  GROUP BY run, trace_id, device, start_ns
)
SELECT
  g.run,
  g.trace_id,
  g.end_ns - g.start_ns AS duration_ns, -- How long nothing ran.
  g.cause, -- The cause of most of it; see slice_causes.
  coalesce(d.name, if(g.cause IN ('host_late', 'sync', 'allocation'), w.op_name, NULL)) AS host_activity, -- In a gap of 1 ms or more, the innermost host event that fills half of it, on a thread that launches if there is one, or else a fifth. Else the operator that the GPU waited for.
  w.name AS next_name, -- The work that ended the gap.
  g.step,
  g.rank,
  g.device,
  g.cause_ns::BIGINT AS cause_ns, -- The part of the gap that is due to that cause.
  g.start_ns, -- Start of the gap.
  g.end_ns, -- End of the gap.
  f.event_id AS next_event_id, -- That work's row in events.
  g.pid -- The process whose GPU it is.
FROM gaps g
LEFT JOIN doing d ON d.run = g.run AND d.trace_id = g.trace_id AND d.pid = g.pid
  AND d.device IS NOT DISTINCT FROM g.device AND d.start_ns = g.start_ns
LEFT JOIN following f ON f.run = g.run AND f.trace_id = g.trace_id AND f.device IS NOT DISTINCT FROM g.device
  AND f.start_ns = g.end_ns
LEFT JOIN gpu_work w ON w.run = f.run AND w.trace_id = f.trace_id AND w.event_id = f.event_id
