-- What did each launch cost the host, how long did its work queue, and how long did the GPU wait for it?
-- A long queue is healthy: the host is ahead. Starved time is what the host costs. idle_gaps gives its causes.
-- grain: trace_id, gpu_event_id
-- check: starved_ns <= gap_ns
-- show: name, starved_ns, queue_ns, call_ns, duration_ns, step
SELECT
  w.run,
  w.trace_id,
  gpu_event_id,
  w.kind,
  w.name,
  call_name,
  if(is_first_of_launch, call_end_ns - call_start_ns, NULL) AS call_ns, -- The call's duration, on its first GPU event only: a graph launch owns many.
  if(w.start_ns >= call_end_ns, w.start_ns - call_end_ns, NULL) AS queue_ns, -- From the call's end to the GPU's start; NULL if it started before the call returned.
  if(call_end_ns IS NULL, NULL, w.gap_ns - least(w.gap_ns, greatest(w.start_ns - call_end_ns, 0)))
    AS starved_ns, -- The part of the idle gap before it that passed before its call ended; NULL for a device's first work.
  w.gap_ns,
  w.duration_ns,
  w.op_name,
  w.step,
  w.pid,
  w.rank,
  w.device,
  w.stream,
  w.start_ns,
  call_event_id,
  call_class,
  call_start_ns,
  call_end_ns
FROM _gpu_coverage w
JOIN _gpu_launches l ON l.run = w.run AND l.trace_id = w.trace_id AND l.gpu_event_id = w.event_id
