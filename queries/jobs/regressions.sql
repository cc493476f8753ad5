-- Which jobs got slower for good, and has that been mended or accepted?
-- These are the lasting changes for the worse that `tracewh trend` finds, over all runs. A plain duckdb shell reads what the
-- last command stored. If that is out of date, it shows one row that says so.
-- order: state = 'open' DESC, time DESC, change_pct DESC
-- show: job, run, metric, change_pct, state, time
-- spans: all runs
WITH found AS MATERIALIZED (
  SELECT runs, coalesce(getvariable('_regressions')::VARCHAR, any_value(content)) AS content
  FROM _history_digest
  LEFT JOIN read_text(tracewh_root() || '/regressions.jso[n]') ON starts_with(content, '{"digest":"' || digest || '"')
  GROUP BY runs
),
listed AS (
  SELECT unnest(from_json(content -> 'rows', '[{"job": "VARCHAR", "run": "VARCHAR", "metric": "VARCHAR",
    "change_pct": "DOUBLE", "state": "VARCHAR", "time": "TIMESTAMP", "before": "DOUBLE", "after": "DOUBLE",
    "unit": "VARCHAR", "mended_run": "VARCHAR", "last_run": "VARCHAR", "hardware": "VARCHAR",
    "labels": "MAP(VARCHAR, VARCHAR)"}]'), max_depth := 2)
  FROM found
),
shown AS (
  SELECT * FROM listed SEMI JOIN stored_traces USING (run)
  UNION ALL BY NAME
  SELECT 'unknown: run `tracewh regressions`' AS state
  FROM found
  WHERE content IS NULL AND (runs >= 6 OR getvariable('tracewh_run') IS NOT NULL) -- A change takes six runs to find.
)
SELECT
  job, -- The job; see jobs.
  run, -- The first run at the worse level.
  metric, -- The metric of run_metrics that got worse.
  change_pct, -- By how much it changed.
  state, -- open; accepted, by `tracewh accept`; or mended, once a later change has taken it back.
  time, -- When that run ran (UTC).
  before, -- The mean of up to twelve runs before it.
  after, -- The mean of up to twelve runs from it on.
  unit, -- Their unit.
  mended_run, -- The first run of the change that took it back.
  last_run, -- The latest run of the job on this hardware.
  hardware, -- The GPUs.
  labels -- The labels of its first run, such as its commit.
FROM shown
