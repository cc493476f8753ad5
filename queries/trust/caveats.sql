-- What should be kept in mind when reading each run's numbers?
-- grain: run, code
-- order: code <> 'no_graph_capture', severity = 'info', code
-- start here: 3
WITH flags AS (
  SELECT run, flag, bool_or(is_typical) AS is_used, list_sort(list(DISTINCT step)) AS steps FROM _step_flags
    WHERE flag IS NOT NULL GROUP BY run, flag
),
said AS (
  SELECT run, code, arg_max(severity, weight) AS severity, first(message ORDER BY weight DESC, message)
    || if(sum(count) > count(*), printf(' (%,d times)', sum(count)::BIGINT), '') AS message
  FROM (SELECT *, list_position(['info', 'repair', 'warning', 'loss'], severity) AS weight FROM diagnostics) d
  ANTI JOIN (FROM _event_caveats WHERE code = 'graph_capture') c ON c.run = d.run AND d.code = 'no_steps'
  WHERE code NOT IN ('no_launch', 'failed_check') -- Said below, with their wholes.
  GROUP BY run, code
  UNION ALL
  SELECT run, code, severity, message FROM _event_caveats WHERE code IS NOT NULL
  UNION ALL
  SELECT run, 'pruned', 'info', 'the run was pruned: its summaries are kept, and its events are gone' FROM runs
    WHERE is_pruned
  UNION ALL
  SELECT run, 'summary_lost', 'loss',
    printf('lost to damage after it was pruned: %s. What builds on that is unknown, not zero; `tracewh copy` from a backup brings it back',
      replace(trim(max(lost)), ' ', ', '))
  FROM _manifest WHERE trim(lost) <> '' GROUP BY run
  UNION ALL
  SELECT run, 'uneven_steps', 'warning',
    printf('the mean step is %.0f%% longer than the typical one, because a spike or a slow start counts only in the mean: see step_summary', pct(avg(mean_wall_ns - wall_ns), avg(wall_ns)))
  FROM typical_step GROUP BY run HAVING avg(mean_wall_ns) > 1.1 * avg(wall_ns) AND avg(wall_ns) > 0
  UNION ALL
  SELECT run, 'mixed_captures', 'warning', message FROM _mixed_captures
  UNION ALL
  SELECT run, 'capture_edge', 'info',
    printf('the capture begins with a wait of %s, apparently for GPU work that was queued earlier; steps and findings leave it out',
      human_time(max(before_ns)))
  FROM _step_windows WHERE position = 1 AND source IS DISTINCT FROM 'inferred' GROUP BY run HAVING max(before_ns) > 0
  UNION ALL
  SELECT run, 'request_waits', 'info',
    printf('the server waited %s for requests; that time is outside the steps', human_time(max(ns)))
  FROM (SELECT run, sum(before_ns) AS ns FROM _step_windows WHERE position > 1 GROUP BY run, trace_id, pid)
  GROUP BY run HAVING max(ns) > 0
  UNION ALL
  SELECT run, 'idle_ends', 'info',
    printf('%s lie before the GPU''s first work or after its last; findings leave out these edges of the capture',
      human_time(total_ns))
  FROM _split WHERE part = 'idle_ends' AND share_pct >= 1
  UNION ALL
  SELECT run, 'start_skew', 'info', printf(
    'the ranks started at different times, so some waited up to %s in the first collective; step times and findings leave that out',
    human_time(max(skew_ns)))
  FROM _start_skews GROUP BY run HAVING max(skew_ns) >= 100_000
  UNION ALL
  SELECT run, 'outside_steps', 'warning',
    printf('%.0f%% of the GPU''s busy time is outside the steps, so the breakdown and the findings leave it out', pct(outside_steps_ns, busy_ns))
    || CASE
      WHEN all_kernels = step_kernels THEN '; it is work such as copies, and contains no kernels'
      WHEN all_kernels > step_kernels
        THEN printf('; it contains %,d of the %,d kernels that the top kernels count', all_kernels - step_kernels, all_kernels)
      ELSE ''
    END
  FROM _run_figures
  LEFT JOIN (SELECT run, sum(calls)::BIGINT AS all_kernels FROM kernel_summary WHERE basis = 'timeline' GROUP BY run) USING (run)
  LEFT JOIN (SELECT run, sum(kernels)::BIGINT AS step_kernels FROM step_summary GROUP BY run) USING (run)
  WHERE step_source = 'inferred' AND outside_steps_ns > 0.25 * busy_ns
  UNION ALL
  SELECT run, 'no_shapes', 'info',
    'matrix kernels have no shapes, so there is no roofline or MFU: profile with record_shapes=True, '
    || 'or under Nsight with torch.autograd.profiler.emit_nvtx(record_shapes=True); for a graph, add its capture to the run'
  FROM _run_efficiency
  ANTI JOIN (FROM _event_caveats WHERE code = 'no_graph_capture') USING (run)
  SEMI JOIN (FROM kernel_summary
    WHERE basis = 'timeline' AND class IN ('matmul', 'convolution', 'attention') AND share_pct >= 2) USING (run)
  WHERE flop IS NULL
  UNION ALL
  SELECT run, 'unknown_peaks', 'info',
    printf('%s is unknown or ambiguous, so there is no share of the peak: add it to device_peaks.csv in the warehouse',
    coalesce(min(name), 'the GPU'))
  FROM device_models
  SEMI JOIN (FROM _run_efficiency WHERE flop IS NOT NULL) USING (run)
  GROUP BY run HAVING count(model) = 0
  UNION ALL
  SELECT run, 'step_' || flag, if(is_used, 'warning', 'info'),
    printf('flagged %s: step %s%s; %s', flag, array_to_string(steps[:8], ', '), if(len(steps) > 8, ' and more', ''),
      if(is_used, 'every step is flagged, so typical values include them', 'left out of typical values'))
  FROM flags
  WHERE NOT (is_used AND flag = 'backlog') -- Its window begins after the wait.
  UNION ALL
  SELECT run, 'stale', if(bool_or(what IN map_keys(_derivation_versions())), 'warning', 'info'),
    printf('out of date or not stored yet: %s; run `%s`', array_to_string(list_sort(list(DISTINCT what)), ', '),
      max(remedy))
  FROM stale_traces GROUP BY run
  UNION ALL
  SELECT run, 'failed_check', 'warning',
    printf('the benchmark''s own check of its output failed in %d of %d traces', count(DISTINCT trace_id)
      FILTER (NOT ok), count(DISTINCT trace_id))
  FROM measurements GROUP BY run HAVING bool_or(NOT ok)
)
SELECT
  run,
  code, -- A stable name for the kind of caveat.
  severity, -- info, warning, repair or loss.
  message -- What it means for the numbers.
FROM said
