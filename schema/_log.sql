-- What one commit said of one trace in one run. A trace that leaves a run has a last row there that is not live.
-- storage: log
CREATE TABLE _log (
  seq BIGINT, -- The commit's number.
  run VARCHAR, -- The run that the trace belongs to.
  trace_id VARCHAR, -- The trace, identified by its content.
  is_live BOOLEAN, -- Whether the trace is in this run from this commit on.
  gen BIGINT, -- The generation of the trace's files; it gets a new one when it is read or derived again.
  folder VARCHAR, -- Where those files are.
  tables VARCHAR, -- The tables that have a file there, each between spaces.
  batch BIGINT, -- The gathered files that hold its small tables and summaries.
  summaries VARCHAR, -- The files of that batch that have its rows, each between spaces.
  run_summaries VARCHAR, -- The files of that batch that have its whole run's rows; empty on all but one trace of a run.
  details VARCHAR, -- The files of its folder that were computed from its tables, each between spaces.
  time TIMESTAMP, -- The trace's time (UTC), from which its run's follows.
  time_source VARCHAR, -- Where the time came from: given, capture or file.
  labels MAP(VARCHAR, VARCHAR), -- The trace's labels.
  format VARCHAR, -- The format that it was recognised as.
  reader_version INTEGER, -- The version of that format's reader which read it.
  versions JSON, -- The version of each thing that was derived from it.
  rules VARCHAR, -- The MD5 of the kernel_classes.toml that classed its kernels; empty if there was none.
  options JSON, -- The options that it was derived with, such as a step pattern.
  is_pruned BOOLEAN, -- Whether its folder has been deleted, and only its rows in the batch are left.
  lost VARCHAR, -- The summaries that its run has lost to damage since it was pruned, each between spaces.
  content BIGINT, -- A hash of its capture's content.
  marks INTEGER[], -- Hashes of all that a writer looks it up by.
  entry JSON -- All that is known of it, as a writer reads it.
);
