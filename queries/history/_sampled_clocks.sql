-- At which clock did each trace's GPUs run, where a profiler sampled it?
-- The median of the fastest GPU, as a machine's idle GPUs are sampled too.
-- grain: trace_id
-- storage: summary
-- spans: one trace
WITH medians AS (
  -- Samples are in Hz or MHz, often without a unit. No GPU runs between 10 kHz and 10 MHz, so their size tells.
  SELECT run, trace_id, median(if(value < 1e4, value * 1e6, value)) AS hz
  FROM counters
  WHERE regexp_matches(name, '(?i)(^|\.)sclk$|GPC Clock Frequency') AND (value BETWEEN 10 AND 9999 OR value BETWEEN 1e7 AND 1e10)
  GROUP BY run, trace_id, name, device
)
SELECT
  run,
  trace_id,
  max(hz) AS sm_clock_hz -- The clock of its multiprocessors.
FROM medians
GROUP BY run, trace_id
