-- What is a digest of all that a history is read from? It changes when a trace comes, goes, or is changed.
-- spans: all runs
SELECT
  sum(_digest(to_json([run, trace_id, gen::VARCHAR, time::VARCHAR, to_json(labels)::VARCHAR])::VARCHAR))::VARCHAR
    || _run_summaries()['_run_values'] || _run_summaries()['_run_work'] AS digest, -- The digest.
  count(DISTINCT run) AS runs -- How many runs there are.
FROM stored_traces
