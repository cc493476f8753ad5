-- Which call launched each piece of GPU work, from which thread, and when?
-- grain: trace_id, gpu_event_id
-- storage: temporary
SELECT
  c.run,
  c.trace_id,
  c.gpu_event_id,
  c.call_event_id,
  r.name AS call_name, -- The runtime call that launched it.
  r.class AS call_class, -- launch, or copy for a transfer.
  r.pid,
  r.tid,
  r.start_ns AS call_start_ns, -- When the call began.
  r.end_ns AS call_end_ns, -- When the call returned.
  c.op_event_id,
  c.forward_op_event_id
FROM correlations c
JOIN runtime_calls r ON r.run = c.run AND r.trace_id = c.trace_id AND r.event_id = c.call_event_id
