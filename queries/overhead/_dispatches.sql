-- When did a dispatch thread hand each launch on to the device?
-- On Ascend, an operator's thread only puts its task into a queue. Another thread of the host takes it out, and
-- launches it. The reader gives the n-th entry of that queue the correlation id 2n + 1.
-- grain: trace_id, call_event_id
WITH dequeues AS (
  SELECT run, trace_id, pid, end_ns, 2 * TRY_CAST(args ->> 'correlation_id' AS BIGINT)::HUGEINT + 1 AS correlation_id
  FROM events
  WHERE category = 'dequeue'
)
SELECT
  run, trace_id,
  r.event_id AS call_event_id, -- The call that put it into the queue.
  min(d.end_ns) AS dispatched_ns -- When the dispatch thread was done with it.
FROM runtime_calls r
JOIN dequeues d USING (run, trace_id, pid, correlation_id)
GROUP BY run, trace_id, r.event_id
