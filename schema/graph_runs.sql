-- One replay of a graph that was recorded as a whole, without its kernels.
-- grain: trace_id, event_id
-- storage: trace
CREATE TABLE graph_runs (
  run VARCHAR, -- The run that the trace belongs to.
  trace_id VARCHAR, -- The trace, identified by its content.
  event_id BIGINT, -- Its row in events.
  name VARCHAR, -- The graph's name.
  name_id BIGINT, -- Hash of the name, equal in every run; see strings.
  pid VARCHAR, -- The process that owns the work.
  rank INTEGER, -- That process's rank in a distributed job.
  device INTEGER, -- The GPU; see devices.
  stream BIGINT, -- The stream or queue on that GPU.
  start_ns BIGINT, -- Start on the trace's own clock.
  end_ns BIGINT AS (start_ns + duration_ns), -- End on the trace's own clock.
  duration_ns BIGINT, -- How long it ran.
  op_name VARCHAR, -- The innermost operator around its launch; an annotation in traces without operators.
  step BIGINT, -- The step in which it was launched, however much later it ran.
  op_event_id BIGINT, -- That operator's row in events. Work without a recorded launch has one if it carries the operator's id.
  time_fault VARCHAR -- overrun or before_launch if its recorded times cannot be true; graph_capture if its process only captures graphs. They are then left out of all figures.
);
