-- The calls that ask whether the GPU is done.
SELECT process, coalesce(hash(tid) >> 33, 0)::INTEGER AS thread, end_ns AS time
FROM replayed_calls
WHERE class = 'other' AND regexp_matches(name, '(Event|Stream)Query')
