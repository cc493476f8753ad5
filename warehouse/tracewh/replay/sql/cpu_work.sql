-- Long operators that call nothing in the runtime: they compute on the CPU, which no graph can capture.
SELECT o.process, o.start_ns, o.end_ns
FROM (FROM replayed_events WHERE kind = 'operator' AND duration_ns >= 100_000 AND 2 * self_ns >= duration_ns) o
ASOF LEFT JOIN replayed_calls c ON c.process = o.process AND c.tid = o.tid AND c.start_ns >= o.start_ns
WHERE coalesce(c.start_ns >= o.end_ns, true)
  AND (o.process, o.tid) IN (SELECT (process, tid) FROM replayed_calls WHERE class = 'launch')
