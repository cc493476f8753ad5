-- The live traces: the last word of the log on each. Every table shows only what this names.
-- A query is narrowed to some runs here and nowhere else.
-- grain: trace_id
WITH live AS NOT MATERIALIZED (
  SELECT * EXCLUDE (content, marks, entry)
  FROM (SELECT *, _make_of(tables, summaries, run_summaries, versions, options) AS make FROM _log)
  WHERE getvariable('tracewh_run') IS NULL OR run = getvariable('tracewh_run')::VARCHAR
  QUALIFY row_number() OVER (PARTITION BY run, trace_id ORDER BY seq DESC) = 1 AND is_live
)
SELECT * EXCLUDE (seq, is_live) FROM live
UNION ALL
-- No row, or an error. It is in every column too, or a filter on one would drop it unseen.
SELECT if(count(*) > 0, any_value(COLUMNS(* EXCLUDE (seq, is_live))), _no_such_run())
FROM live
HAVING getvariable('tracewh_run') IS NOT NULL AND if(count(*) > 0, false, _no_such_run())
