-- How much work was waiting on its stream when each piece was launched?
-- A deep queue is healthy. At depth 0 the GPU depends on the host's pace.
-- grain: trace_id, gpu_event_id
-- check: depth >= 0
WITH work AS (
  SELECT w.run, w.trace_id, gpu_event_id, w.name, w.step, w.device, w.stream,
    least(call_end_ns, w.start_ns) AS queued_ns, w.start_ns
  FROM gpu_work w
  JOIN _gpu_launches l ON l.run = w.run AND l.trace_id = w.trace_id AND l.gpu_event_id = w.event_id
),
moves AS (
  SELECT *, unnest([queued_ns, start_ns]) AS time_ns, unnest([1, -1]) AS change FROM work
)
SELECT
  run, trace_id, gpu_event_id, name, step, device, stream,
  time_ns, -- When it entered the queue: when its call returned, or it started.
  (sum(change) OVER (
    PARTITION BY run, trace_id, device, stream ORDER BY time_ns, start_ns, gpu_event_id,
      change DESC ROWS UNBOUNDED PRECEDING
  ) - 1)::BIGINT AS depth -- Work launched before it that had not yet started.
FROM moves
QUALIFY change = 1
