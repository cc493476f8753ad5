-- A host process that did work in a trace.
-- grain: trace_id, pid
-- storage: gathered
CREATE TABLE processes (
  run VARCHAR, -- The run that the trace belongs to.
  trace_id VARCHAR, -- The trace, identified by its content.
  pid VARCHAR, -- The process id as written; NULL for GPU work whose process is unknown. Where the ranks of one file share it, the rank is added: 1 (rank 3), or unknown (rank 3).
  rank INTEGER, -- Its rank in a distributed job.
  host VARCHAR, -- The machine that it ran on.
  name VARCHAR, -- The process's name.
  start_ns BIGINT, -- Start of its first work, on host or GPU.
  end_ns BIGINT, -- End of its last work, on host or GPU.
  gpu_events BIGINT -- How many kernels, transfers and graph runs it owns.
);
