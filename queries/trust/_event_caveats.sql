-- Which caveats does it take a run's events to find?
-- grain: run, code
-- storage: summary
WITH health AS (
  SELECT run, sum(unlinked_kernels)::BIGINT AS unlinked, sum(kernels)::BIGINT AS kernels, max(missing_ranks) AS ranks,
    sum(early_gpu_events)::BIGINT AS early, count(*) FILTER (missing_steps > 0) AS short_traces,
      max(hidden_graph_pct) AS graph_pct
  FROM trace_health
  GROUP BY run
),
stalled_graphs AS (
  SELECT run, sum(least(gap_ns, queue_ns)) AS ns
  FROM launch_overhead
  SEMI JOIN (SELECT DISTINCT run, trace_id FROM runtime_calls WHERE name LIKE '%GraphLaunch%') USING (run, trace_id)
  WHERE call_name LIKE '%GraphLaunch%' AND gap_ns > 1_000_000 AND queue_ns > 1_000_000
  GROUP BY run
),
uncaptured AS (
  SELECT run, pct(u.ns, k.ns) AS share_pct, run IN (SELECT run FROM _captures) AS has_capture
  FROM (SELECT run, sum(total_ns) AS ns FROM _uncaptured_work WHERE class <> 'graph' GROUP BY run) u
  JOIN (SELECT run, sum(duration_ns) AS ns FROM gpu_work GROUP BY run) k USING (run)
)
SELECT run, 'unlinked_kernels' AS code, if(unlinked > 0.05 * kernels, 'warning', 'info') AS severity,
  printf('%,d of %,d kernels have no recorded launch, so it is unknown what they waited for', unlinked,
    kernels) AS message
FROM health WHERE unlinked > 0
UNION ALL
SELECT run, 'clock_skew', 'warning',
  printf('%,d GPU events start before their launch: the clocks of host and GPU disagree, so queue times and the causes of idle time are off', early)
FROM health WHERE early > 0
UNION ALL
SELECT run, 'hidden_graph_time', 'warning',
  printf('graphs that were recorded without their kernels are up to %.1f%% of a trace''s GPU time; kernel figures cover only the rest', graph_pct)
FROM health WHERE graph_pct >= 1
UNION ALL
SELECT run, 'gaps_in_graphs', 'warning',
  printf('for %s, a launched graph was pending and the trace shows nothing running: if its kernels were not all recorded, that time is not really idle', human_time(ns))
FROM stalled_graphs
UNION ALL
SELECT run, 'graph_capture', 'info',
  'a trace only captures graphs, so its time is not counted; it supplies the operators and shapes for the graphs'' replays in this run'
FROM _captures WHERE is_alone GROUP BY run
UNION ALL
SELECT run, 'no_graph_capture', 'info',
  printf('%.0f%% of the GPU''s time is in graphs%s, so those kernels have no operators or shapes. ', share_pct,
    if(has_capture, ' that fit no capture in this run', ''))
  || 'Profile the code that captures the graphs, with record_shapes=True '
  || '(vLLM: --profiler-config.capture_torch_profiler True; SGLang: --enable-profile-cuda-graph), '
  || 'put that trace in a folder capture_traces beside this one, and ingest both'
FROM uncaptured WHERE share_pct > 50
UNION ALL
SELECT run, 'missing_ranks', 'warning',
  printf('the run lacks %d of the job''s ranks, so waiting for them counts as communication', ranks)
FROM health WHERE ranks > 0
UNION ALL
SELECT run, 'missing_steps', 'warning',
  printf('steps that other ranks have are missing from %d of the traces', short_traces)
FROM health ANTI JOIN (FROM _captures WHERE is_alone) USING (run) WHERE short_traces > 0
