-- One call of the CUDA runtime or driver, or of the HIP runtime.
-- grain: trace_id, event_id
-- storage: trace
-- show: name, duration_ns, step, op_name
CREATE TABLE runtime_calls (
  run VARCHAR, -- The run that the trace belongs to.
  trace_id VARCHAR, -- The trace, identified by its content.
  event_id BIGINT, -- Its row in events.
  name VARCHAR, -- The function that was called.
  name_id BIGINT, -- Hash of the name, equal in every run; see strings.
  class VARCHAR, -- launch, copy, sync, alloc, module_load or other.
  correlation_id BIGINT, -- The id that the GPU work of this call carries.
  pid VARCHAR, -- The calling process.
  tid VARCHAR, -- The calling thread.
  rank INTEGER, -- That process's rank in a distributed job.
  start_ns BIGINT, -- Start on the trace's own clock.
  end_ns BIGINT AS (start_ns + duration_ns), -- End on the trace's own clock.
  duration_ns BIGINT, -- How long it ran.
  op_name VARCHAR, -- The innermost operator around the call; an annotation in traces without operators.
  step BIGINT, -- The step in which the call began.
  op_event_id BIGINT -- That operator's row in events.
);
