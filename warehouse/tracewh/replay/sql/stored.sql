CREATE OR REPLACE TEMP VIEW _stretches AS
SELECT run, trace_id, pid, rank, step, event_id, start_ns + origin_ns AS start_ns, duration_ns, bound
FROM stretches
JOIN replayed USING (process);

CREATE OR REPLACE TABLE memory._replayed_steps AS
SELECT run, finding, change, gain_ns, error_pct, unexplained_pct
FROM steps_after
JOIN (SELECT DISTINCT run_number, run FROM replayed) USING (run_number)
