-- What is out of date in each trace, and what fixes it?
-- reader: a later reader gets more or better facts from its source. nesting, launches, steps, classes and the like:
-- they would be derived otherwise today. The name of a summary: it is not stored, so a plain duckdb shell cannot show it.
-- grain: trace_id, what
WITH stored AS (
  SELECT *, max(run_summaries) OVER (PARTITION BY run) AS of_run,
    coalesce(getvariable('_reader_versions'), _reader_versions())[format] AS newest_reader,
    coalesce((SELECT md5(content) FROM read_blob(tracewh_root() || '/kernel_classes.tom[l]')), '') AS own_rules
  FROM _manifest
),
stale AS (
  SELECT run, trace_id, unnest(list_distinct(list_concat(
    if(reader_version < newest_reader AND NOT is_pruned, ['reader'], []),
    [d.key FOR d IN map_entries(_derivation_versions())
      IF (NOT is_pruned OR d.key = 'secrets') AND (coalesce((versions ->> d.key)::INTEGER, 0) < d.value
        OR (d.key = 'classes' AND rules <> own_rules))],
    [s.key FOR s IN map_entries(_trace_summaries()) IF NOT contains(summaries, s.value)],
    [s.key FOR s IN map_entries(_details()) IF NOT is_pruned AND NOT contains(coalesce(details, ''), s.value)],
    [s.key FOR s IN map_entries(_run_summaries()) IF NOT contains(of_run, s.value)]
  ))) AS what
  FROM stored
)
SELECT
  run,
  trace_id,
  what, -- reader, or the name of what is derived.
  if(what = 'reader', 'tracewh refresh --reread', 'tracewh refresh') AS remedy -- The command that fixes it.
FROM stale
