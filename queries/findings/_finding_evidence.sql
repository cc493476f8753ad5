-- What stands behind each finding, beyond its cost?
-- grain: run, finding
-- storage: summary
-- stored as: finding_evidence
-- pending: 'not_computed' AS finding
WITH stalls AS (
  SELECT run, cause, regexp_replace(name, '[ #]\d+$', '') AS name, count(*) AS calls, sum(end_ns - start_ns) AS ns
  FROM _host_stalls
  GROUP BY ALL
),
idle_by_call AS (
  SELECT run, cause, call AS name, sum(ns) AS idle_ns FROM _host_owners WHERE cause = 'sync' GROUP BY ALL
),
activities AS (
  SELECT run, cause, activity, pct(sum(ns), sum(sum(ns)) OVER (PARTITION BY run, cause)) AS share_pct,
    bool_and(activity IS NOT DISTINCT FROM call) AS is_the_call
  FROM _host_owners
  WHERE ns > 0
  GROUP BY run, cause, activity
),
grids AS (
  SELECT run, name, short_name, blocks, sm_count, count(*) AS calls, sum(duration_ns) AS ns FROM small_grids GROUP BY ALL
),
losses AS (
  SELECT run, cause, name, short_name, op_name, input_dims, count(*) AS calls, sum(lost_ns) AS lost_ns,
    sum(duration_ns) AS ns,
    avg(peak_pct) AS peak_pct, min((blocks, sm_count)) AS grid
  FROM kernel_losses
  GROUP BY run, cause, name, short_name, op_name, input_dims
),
evidence AS (
  SELECT run, cause AS finding, printf('an estimate for kernels that take %s; the largest part is ', human_time(sum(ns)))
    || first(concat(
      _kernel_label(name, short_name, op_name, input_dims), printf(' (×%,d)', calls),
      printf(', at %.0f%% of its peak', peak_pct),
      if(cause = 'partial_wave', printf(', %d blocks for %d multiprocessors', grid[1], grid[2]), '')
    ) ORDER BY lost_ns DESC, name, op_name, input_dims) AS evidence
  FROM losses
  GROUP BY run, cause
  UNION ALL
  SELECT run, finding, first(printf('the largest part is %s (×%,d)', name[:90], calls) ORDER BY idle_ns DESC NULLS LAST, ns DESC, name)
  FROM stalls
  JOIN finding_kinds USING (cause)
  LEFT JOIN idle_by_call USING (run, cause, name)
  WHERE cause <> 'pageable_copy'
  GROUP BY run, finding
  UNION ALL
  SELECT run, finding, if(cause = 'sync', 'after it, ', '') || 'the host is in ' || array_to_string(
    list(printf('%s for %.0f%%', activity[:200], share_pct) ORDER BY share_pct DESC, activity)[:2], ' and in ')
    || ' of this time'
  FROM activities
  JOIN finding_kinds USING (cause)
  WHERE activity IS NOT NULL AND share_pct >= 15 AND NOT is_the_call AND cause NOT IN ('pageable_copy', 'module_load')
  GROUP BY run, finding, cause
  UNION ALL
  SELECT run, unnest(['launch_bound', 'kernel_gaps']),
    printf('the run has %,d kernels of %s on average', sum(calls)::BIGINT, human_time(sum(total_ns) / sum(calls)))
  FROM kernel_summary
  WHERE basis = 'timeline'
  GROUP BY run
  UNION ALL
  SELECT run, 'pageable_copy', printf('%,d copies with pageable memory', count(*)) || coalesce(printf(
    ', %s at %.1f GB/s', format_bytes(TRY_CAST(sum(bytes) AS BIGINT)),
    sum(bytes) / nullif(sum(duration_ns) FILTER (bytes IS NOT NULL), 0)), '')
  FROM pageable_copies
  GROUP BY run
  UNION ALL
  SELECT run, 'small_grid', first(
    printf('the largest part is %s: %d blocks for %d multiprocessors (×%,d)',
      _kernel_label(name, short_name, NULL::VARCHAR, NULL::VARCHAR), blocks, sm_count, calls)
    ORDER BY ns DESC, name, blocks)
  FROM grids
  GROUP BY run
  UNION ALL
  SELECT run, 'straggler', coalesce(
    string_agg(concat(
        coalesce('rank ' || rank, location, member), if(rank IS NOT NULL AND host IS NOT NULL, ' (' || location || ')', ''),
        printf(' is last in %d of %d collectives', times_last, collectives),
        ' (' || MAP {
          'loader': 'it waits longer for its loader', 'host': 'its host leaves the GPU idle for longer',
          'copies': 'its copies take longer', 'more_work': 'it runs more or larger kernels',
          'slower_kernels': 'kernels that look the same take longer on it'
        }[reason] || ', by ' || human_time(reason_ns) || ' a step)'), ', '
      ORDER BY caused_wait_ns DESC, member) FILTER (is_straggler) || ', so all shares are of the other ranks'' time',
    'no single rank is usually the last')
  FROM stragglers
  GROUP BY run
  UNION ALL
  SELECT run, 'pipeline_bubble', printf('%d stages', count(DISTINCT stage)) || coalesce(
    first(printf(', of which stage %d works %.0f%% longer than the others', stage, excess_pct)
      ORDER BY excess_pct DESC, stage) FILTER (is_overloaded),
    if(count(excess_pct) > 0, ', none with much more work than the others', ''))
  FROM pipeline_stages
  GROUP BY run
  UNION ALL
  SELECT run, 'exposed_communication',
    printf('compute hides %.0f%% of communication', pct(sum(comm_ns - exposed_comm_ns), sum(comm_ns)))
    || if(count(*) = 1, '; with one rank, waiting for the others cannot be distinguished from transfer', '')
  FROM gpu_time
  WHERE comm_ns > 0
  GROUP BY run
  UNION ALL
  SELECT run, 'slow_steps', first(printf('the worst is step %d, because of %s', step, cause) ORDER BY slow_ns DESC, step,
    cause)
  FROM _long_steps
  WHERE slow_ns > 0
  GROUP BY run
  UNION ALL
  SELECT run, 'slow_steps', first(
    printf('the host is in %s for %.0f%% of this time', activity[:200], least(pct(ns, whole_ns), 100)) ORDER BY ns DESC, activity)
  FROM (SELECT run, activity, sum(slow_ns) AS ns FROM _host_owners WHERE cause <> 'module_load' GROUP BY run, activity)
  JOIN (SELECT run, sum(slow_ns / gpus) AS whole_ns FROM _long_steps WHERE slow_ns > 0 GROUP BY run) USING (run)
  WHERE activity IS NOT NULL AND ns >= whole_ns / 2
  GROUP BY run
  UNION ALL
  SELECT run, unnest(['launch_bound', 'slow_host', 'input_bound', 'blocking_sync']),
    'Python stacks were recorded, which slows the host and so inflates this'
  FROM (SELECT DISTINCT run FROM correlations WHERE python_event_id IS NOT NULL)
)
SELECT
  run,
  finding, -- See finding_kinds.
  string_agg(evidence, '; ' ORDER BY evidence LIKE 'Python stacks%', evidence LIKE '% of this time') AS evidence -- Counts and names.
FROM evidence
GROUP BY run, finding
