-- Which findings do a run's counters give, and what stands behind them?
-- Without a timeline, shares are of the measured kernels' time, and a kernel's lesser faults cost only what its
-- greater ones leave. A run without a fault in its longest kernel is told how near that is to its peak.
-- grain: run, finding
-- storage: temporary
-- empty without: _counter_savings
-- empty without: kernel_metrics
WITH wholes AS (
  SELECT run, sum(total_ns) AS whole_ns, arg_max(name, (total_ns, name)) AS longest_name, max(total_ns) AS longest_ns
  FROM (SELECT run, name, sum(total_ns) AS total_ns FROM kernel_summary WHERE basis = 'replay' GROUP BY run, name)
  ANTI JOIN gpu_time USING (run)
  GROUP BY run
),
kernels_of AS (
  SELECT *, _kernel_label(name, short_name, NULL::VARCHAR, NULL::VARCHAR) AS label,
    saved_share * coalesce(product(1 - saved_share) OVER (PARTITION BY run, name ORDER BY saved_share DESC, finding
      ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 1) AS own_share
  FROM _counter_savings
),
faults AS (
  SELECT run, finding, sum(own_share * total_ns) AS lost_ns, sum(saved_share * total_ns) AS saved_ns, count(*) AS kernels,
    first({label: label, evidence: evidence, saved_share: saved_share, name: measured_name}
      ORDER BY saved_share * total_ns DESC, name) AS worst
  FROM kernels_of
  GROUP BY run, finding
),
longest AS (
  SELECT run, any_value(name) AS name, min(_kernel_label(name, short_name, NULL::VARCHAR, NULL::VARCHAR)) AS label,
    weighted_avg(compute_pct, duration_ns) AS compute_pct, weighted_avg(memory_pct, duration_ns) AS memory_pct,
    mode(top_stall ORDER BY top_stall) AS reason, pct(any_value(longest_ns), any_value(whole_ns)) AS share_pct
  FROM kernel_counters k
  JOIN wholes USING (run)
  ANTI JOIN (FROM _counter_savings WHERE saved_share >= 0.1) USING (run, name)
  WHERE name = longest_name
  GROUP BY run
  HAVING count(greatest(k.compute_pct, k.memory_pct)) > 0
)
SELECT
  run, finding,
  -- What a grid that is too small costs the job depends on what runs beside it.
  if(finding = 'small_grid' OR whole_ns IS NULL, NULL, round(lost_ns))::BIGINT AS cost_ns, -- What it costs the measured kernels; NULL with a timeline.
  if(finding = 'small_grid', NULL, pct(lost_ns, whole_ns)) AS cost_pct, -- That as a share of their time.
  -- What fixing it alone could save, likewise. A fault of the longest kernel counts as 1% or more, to come before top_kernel.
  greatest(pct(saved_ns, whole_ns), if(worst.name = longest_name, 1, NULL)) AS saved_pct,
  worst.label AS target, -- The kernel with most to save.
  -- The figures behind it.
  concat_ws('; ',
    printf('in %s, %s', worst.label, worst.evidence),
    printf('fixing that could save about %.0f%% of the kernel''s time', 100 * worst.saved_share),
    if(finding IN ('low_occupancy', 'tail', 'small_grid'), NULL, words), -- Those are no faults of one line.
    if(kernels > 1, printf('%d kernels have this fault', kernels), NULL)) AS evidence
FROM (SELECT *, worst.name AS name, if(finding IN ('bank_conflicts', 'uncoalesced'), finding, 'other') AS kind FROM faults)
LEFT JOIN wholes USING (run)
LEFT JOIN _worst_lines USING (run, name, kind)
WHERE coalesce(saved_pct >= 0.5, true)
UNION ALL
SELECT run, 'top_kernel', NULL, NULL, share_pct * least(greatest(1 - greatest(compute_pct, memory_pct) / 75, 0), 0.2), label,
  concat_ws('; ',
    printf('%.0f%% of the measured time is %s, at %.0f%% of the peak of its busiest %s unit', share_pct, label,
      greatest(compute_pct, memory_pct), if(coalesce(compute_pct, 0) > coalesce(memory_pct, 0), 'compute', 'memory')),
    'its warps mostly wait for ' || meaning, words)
FROM longest
LEFT JOIN stall_reasons USING (reason)
LEFT JOIN (FROM _worst_lines WHERE kind = 'other') USING (run, name)
