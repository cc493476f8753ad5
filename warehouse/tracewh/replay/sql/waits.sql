-- The calls that make a stream or the host wait, with what for, where that is recorded.
WITH said AS (
  SELECT s.run, s.trace_id, s.pid, s.correlation_id, s.action, s.device, s.stream,
    coalesce(s.record_stream, r.stream) AS record_stream, s.record_correlation_id
  FROM (FROM syncs WHERE action <> 'record') s
  LEFT JOIN (FROM syncs WHERE action = 'record') r
    ON r.run = s.run AND r.trace_id = s.trace_id AND r.pid IS NOT DISTINCT FROM s.pid AND r.correlation_id = s.record_correlation_id
)
SELECT c.process, c.event_id, coalesce(hash(c.tid) >> 33, 0)::INTEGER AS thread, c.start_ns AS start,
  c.class = 'sync' AS is_host, coalesce(s.stream, -9) AS stream,
  coalesce(if(action = 'stream_sync', s.stream, if(r.start_ns IS NULL, NULL, record_stream)), -9) AS awaited_stream,
  coalesce(r.start_ns, c.start_ns) AS recorded_at
FROM replayed_calls c
LEFT JOIN said s ON s.run = c.run AND s.trace_id = c.trace_id AND s.correlation_id = c.correlation_id AND coalesce(s.pid = c.pid, true)
LEFT JOIN (FROM replayed_calls WHERE contains(name, 'Record')) r ON r.process = c.process AND r.correlation_id = record_correlation_id
WHERE contains(c.name, 'WaitEvent') OR (c.class = 'sync' AND s.action IS NOT NULL)
ORDER BY 1, 3, 2
