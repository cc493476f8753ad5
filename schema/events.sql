-- Anything on a timeline, on host or GPU.
-- grain: trace_id, event_id
-- storage: trace
-- show: name, kind, duration_ns, start_ns, step, tid
CREATE TABLE events (
  run VARCHAR, -- The run that the trace belongs to.
  trace_id VARCHAR, -- The trace, identified by its content.
  event_id BIGINT, -- The event's number within its trace.
  kind VARCHAR, -- operator, annotation, python, runtime_call, kernel, transfer, graph, gpu_annotation, sync, overhead, instant or other.
  category VARCHAR, -- The category as the profiler wrote it.
  name VARCHAR, -- The name as the profiler wrote it.
  name_id BIGINT, -- Hash of the name, equal in every run; see strings.
  pid VARCHAR, -- The owning process; for GPU work, the one that launched it.
  tid VARCHAR, -- The thread or track.
  rank INTEGER, -- That process's rank in a distributed job.
  device INTEGER, -- The GPU; see devices.
  stream BIGINT, -- The stream or queue on that GPU.
  start_ns BIGINT, -- Start on the trace's own clock; NULL if the profiler lost it.
  end_ns BIGINT AS (start_ns + duration_ns), -- End on the trace's own clock.
  duration_ns BIGINT, -- How long it ran.
  parent_id BIGINT, -- The innermost host event that contains it on its thread.
  self_ns BIGINT, -- A host event's duration less the time that its children cover.
  step BIGINT, -- The step in which it began, or for GPU work in which it was launched.
  args JSON, -- All its arguments.
  time_fault VARCHAR, -- overrun or before_launch if its recorded times cannot be true; graph_capture if its process only captures graphs. They are then left out of all figures.
  input_dims VARCHAR, -- For an operator, the shape of each input, as a JSON array; needs record_shapes=True.
  input_types VARCHAR, -- The type of each input, likewise.
  input_values VARCHAR, -- The value of each input that is no tensor, as text, likewise.
  input_strides VARCHAR -- The strides of each input, likewise.
);
