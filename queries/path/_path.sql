-- Which stretches make up each window's critical path? See replay/stored.py.
-- grain: trace_id, pid, start_ns
-- storage: detail
-- spans: one trace
-- reads: _step_windows, steps, events, runtime_calls, gpu_work, correlations, syncs, blocking_calls, collectives
-- reads: _host_stalls
SELECT
  '' AS run, -- The run that it belongs to.
  '' AS trace_id, -- The trace that it comes from.
  '' AS pid, -- Its process.
  0 AS rank, -- That process's rank in its job.
  0::BIGINT AS step, -- Its step; NULL in a process without steps.
  0::BIGINT AS start_ns, -- Start of the stretch, on the trace's own clock.
  0::BIGINT AS duration_ns, -- Its length.
  '' AS bound, -- compute, communication, copy, host, latency (of a launch, a stream or a sync) or unexplained.
  0::BIGINT AS event_id -- The work that runs or is about to; the host's call, or the range that fills a long gap before it.
WHERE false
