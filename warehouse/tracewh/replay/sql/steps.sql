CREATE OR REPLACE TABLE memory._replayed_steps AS
SELECT run, finding, change, gain_ns, least_gain_ns, most_gain_ns, error_pct, unexplained_pct
FROM steps_after
JOIN (SELECT DISTINCT run_number, run FROM replayed) USING (run_number)
