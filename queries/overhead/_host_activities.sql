-- Which of the program's own functions or ranges was the host in, from moment to moment?
-- For each GPU, on the thread that launches most of its work. Autograd's threads are passed over, as the program
-- waits for them in its call of backward(). The innermost function or range counts, or outside all, an operator. A
-- library's frames, the markers of steps and all that is under 200 µs count for what is around them.
--
-- A running sum over the starts and ends gives the depth at each. What is open after an end is the last that was
-- opened at that depth.
-- grain: trace_id, pid, device, start_ns
WITH drivers AS (
  SELECT l.run, l.trace_id, l.pid, w.device, l.tid
  FROM _gpu_launches l
  JOIN _kernels w ON w.run = l.run AND w.trace_id = l.trace_id AND w.event_id = l.gpu_event_id
  ANTI JOIN _autograd_threads a ON a.run = l.run AND a.trace_id = l.trace_id AND a.pid = l.pid AND a.tid = l.tid
  GROUP BY l.run, l.trace_id, l.pid, w.device, l.tid
  QUALIFY row_number() OVER (PARTITION BY l.run, l.trace_id, l.pid, w.device ORDER BY count(*) DESC, l.tid) = 1
),
long_events AS (
  SELECT run, trace_id, pid, tid, event_id, kind, name, start_ns, end_ns,
    -- PyTorch writes "file(line): function", and XLA "$file:line function".
    regexp_extract(name, '^\$?(.+\.py|<ipython[^>]*>)[(:](\d{1,9})(?:\):)? (.+)$', ['file', 'line', 'function']) AS frame
  FROM events
  SEMI JOIN drivers USING (run, trace_id, pid, tid)
  WHERE kind IN ('python', 'annotation', 'operator') AND duration_ns >= 200_000
),
own AS (
  SELECT run, trace_id, pid, tid, event_id, start_ns, end_ns,
    if(frame.file <> '', printf('%s (%s:%s)', frame.function, frame.file, frame.line),
      regexp_replace(_without_numbers(name), '[ #_]\d+$', '')) AS name
  FROM long_events
  ANTI JOIN (FROM steps WHERE source <> 'inferred') USING (run, trace_id, event_id)
  WHERE if(frame.file <> '', NOT _is_library(frame.file), kind <> 'python' AND name NOT LIKE 'ProfilerStep#%')
  QUALIFY kind <> 'operator' OR coalesce(start_ns >= max(end_ns) OVER (PARTITION BY run, trace_id, pid, tid
    ORDER BY start_ns, end_ns DESC, kind = 'operator', event_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true)
),
edges AS (
  SELECT *, unnest([start_ns, end_ns]) AS time_ns, unnest([1, -1]) AS change FROM own
),
nested AS (
  SELECT *, sum(change) OVER in_order AS depth, row_number() OVER in_order AS place
  FROM edges
  WINDOW in_order AS (
    PARTITION BY run, trace_id, pid, tid ORDER BY time_ns, change, end_ns DESC, event_id ROWS UNBOUNDED PRECEDING
  )
),
stretches AS (
  SELECT run, trace_id, pid, tid, time_ns AS start_ns,
    lead(time_ns) OVER (PARTITION BY run, trace_id, pid, tid ORDER BY place) AS end_ns,
    last_value(if(change = 1, name, NULL) IGNORE NULLS)
      OVER (PARTITION BY run, trace_id, pid, tid, depth ORDER BY place ROWS UNBOUNDED PRECEDING) AS name
  FROM nested
  UNION ALL
  SELECT run, trace_id, pid, tid, -(1::BIGINT << 62), min(start_ns), NULL FROM own GROUP BY run, trace_id, pid, tid
)
SELECT
  run, trace_id, pid, device,
  start_ns, -- Start of the stretch; long before the trace for the first.
  end_ns, -- End of the stretch; NULL for the last.
  name -- "function (file:line)", or a range's or operator's name; NULL outside of all.
FROM stretches
JOIN drivers USING (run, trace_id, pid, tid)
WHERE end_ns IS DISTINCT FROM start_ns
