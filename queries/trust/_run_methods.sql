-- By which versions was each run read and derived? A change between runs that differ here may be tracewh's own.
-- grain: run
SELECT
  run,
  list_sort(list(DISTINCT json_merge_patch(versions, '{"secrets": null}')::VARCHAR || rules))::VARCHAR AS derived_by, -- Its kernel rules, and the versions of its derivations but for secrets, which changes no figure.
  list_sort(list(DISTINCT format || ' ' || reader_version))::VARCHAR AS read_by, -- Its formats, each with its reader's version.
  bool_or(reader_version < newest) AS has_old_reader, -- Whether a later reader exists for one of them.
  bool_or(reader_version < coalesce(_same_times_since()[format], newest)) AS has_old_times, -- Whether that one may give other times.
  bool_or(is_pruned) AS is_final -- Whether it was pruned, and so cannot be derived again.
FROM (SELECT *, coalesce(getvariable('_reader_versions'), _reader_versions())[format] AS newest FROM _manifest)
GROUP BY run
