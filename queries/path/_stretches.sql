-- Which stretches make up each window's critical path? The replay fills this in when summaries are stored.
-- replays: step_windows, steps, processes, events, runtime_calls, gpu_work, correlations, syncs, blocking_calls
-- replays: collectives, host_stalls
SELECT '' AS run, '' AS trace_id, '' AS pid, 0 AS rank, 0::BIGINT AS step, 0::BIGINT AS event_id, 0::BIGINT AS start_ns,
  0::BIGINT AS duration_ns, '' AS bound
WHERE false
