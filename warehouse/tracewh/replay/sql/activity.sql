-- The moments at which a thread shows that it is working.
SELECT process, coalesce(hash(tid) >> 33, 0)::INTEGER AS thread, start_ns AS time
FROM replayed_events
WHERE kind IN ('operator', 'annotation') AND process IN (SELECT unnest($1::INTEGER[]))
