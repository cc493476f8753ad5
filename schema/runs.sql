-- A named group of traces: the ranks of one job, or a timeline and its counters.
-- grain: run
SELECT
  run, -- The run's name.
  first(time ORDER BY preference, time) AS time, -- When it ran (UTC): the time given at ingest, else the capture time, else the file's.
  first(time_source ORDER BY preference, time) AS time_source, -- Where the time came from: given, capture or file.
  count(*) AS traces, -- How many traces it holds.
  _shared_labels(list(labels)) AS labels, -- The labels that all its traces share.
  bool_or(is_pruned) AS is_pruned -- Whether its events have been dropped, and only its summaries are kept.
FROM (SELECT *, list_position(['given', 'capture', 'file'], time_source) AS preference FROM stored_traces)
GROUP BY run
