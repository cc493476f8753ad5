-- What did the warps of each measured launch wait for?
-- From the best that was collected: warp states, else samples, else the stalls that Nsight Compute's advice names,
-- which are only the largest. Warp states and samples add up to 100, with the state selected, which is no stall.
-- grain: trace_id, event_id, reason
-- check: share_pct BETWEEN 0 AND 100.5
-- order: trace_id, event_id, share_pct DESC
-- show: name, reason, share_pct, meaning
-- empty without: kernel_metrics
-- empty without: kernel_advice
WITH measured AS (
  SELECT run, trace_id, event_id, name, value,
    regexp_extract(metric, 'issue_stalled_(\w+?)(_per_issue_active\.ratio|_per_warp_active\.pct|\.ratio)?$', 1) AS reason,
    CASE
      WHEN metric LIKE 'smsp__average_warps_issue_stalled%per_issue_active.ratio' THEN 1
      WHEN metric LIKE 'smsp__warp_issue_stalled%per_warp_active.pct' THEN 2
      WHEN metric LIKE 'smsp__pcsamp_warps_issue_stalled%' AND metric NOT LIKE '%not_issued' THEN 3
    END AS source
  FROM kernel_metrics
  WHERE contains(metric, 'issue_stalled') AND value >= 0 AND source IS NOT NULL
  QUALIFY source = min(source) OVER (PARTITION BY run, trace_id, event_id)
),
whole AS (
  SELECT run, trace_id, event_id, max(value) AS cycles
  FROM kernel_metrics
  WHERE metric = 'smsp__average_warp_latency_per_inst_issued.ratio'
  GROUP BY run, trace_id, event_id
),
shared AS (
  -- A few reasons that were collected by name are not the whole.
  SELECT run, trace_id, event_id, name, reason, if(source = 1, value, NULL) AS cycles_per_issue,
    if(source = 2, value, pct(value, if(count(*) OVER launch >= 12, sum(value) OVER launch, if(source = 1, cycles, NULL))))
      AS share_pct
  FROM measured
  LEFT JOIN whole USING (run, trace_id, event_id)
  WINDOW launch AS (PARTITION BY run, trace_id, event_id)
  QUALIFY value > 0
),
advised AS (
  SELECT run, trace_id, event_id, name, reason,
    max(_figure_in(advice, 'spends ([\d.]+) cycles')) AS cycles_per_issue,
    max(_figure_in(advice, 'represents about ([\d.]+)%')) AS share_pct
  FROM (FROM kernel_advice ANTI JOIN measured USING (run, trace_id, event_id) WHERE contains(advice, 'being stalled'))
  JOIN stall_reasons ON contains(regexp_extract(advice, 'being stalled[^.]*'), phrase)
  GROUP BY run, trace_id, event_id, name, reason
)
SELECT
  run, trace_id, event_id,
  name, -- The kernel.
  reason, -- See stall_reasons.
  share_pct, -- Its share of the cycles between two instructions of a warp; NULL if their whole is unknown.
  cycles_per_issue, -- Those cycles themselves.
  meaning -- What the warps waited for.
FROM (FROM shared UNION ALL BY NAME FROM advised)
LEFT JOIN stall_reasons USING (reason)
