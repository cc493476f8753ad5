-- Which of a run's time do its split and its findings rest on?
-- The steps that were not cut off, on all GPUs but a straggler's own: what slows it shows as the others' wait.
-- A central step stands for its share of its phase's typical steps.
-- grain: trace_id, pid, device, step, state, cause
-- storage: temporary
WITH flags AS (
  SELECT *, count(*) FILTER (is_typical) OVER alike / nullif(count(*) FILTER (is_central) OVER alike, 0) AS stands_for
  FROM _step_flags
  WINDOW alike AS (PARTITION BY run, trace_id, pid, phase)
),
counted AS (
  SELECT t.run, t.trace_id, t.pid, t.device, t.step, state, cause, duration_ns, phase, flag, is_typical, is_central,
    stands_for
  FROM time_ledger t
  JOIN flags f ON f.run = t.run AND f.trace_id = t.trace_id
    AND f.pid IS NOT DISTINCT FROM t.pid AND f.step IS NOT DISTINCT FROM t.step
  ANTI JOIN (FROM stragglers WHERE is_straggler) s
    ON s.run = t.run AND s.member = _rank_key(t.rank, t.trace_id, t.pid, t.device)
  WHERE (is_typical OR flag <> 'cut_off') AND cause <> 'start_skew'
)
SELECT
  run, trace_id, pid, device, step, state, cause, duration_ns, phase, flag, is_typical, is_central,
  if(is_central, stands_for, 0) AS weight, -- For how many steps it counts in typical values.
  gpus -- How many GPUs count in the run.
FROM counted
JOIN (SELECT run, count(*) AS gpus FROM (SELECT DISTINCT run, trace_id, pid, device FROM counted) GROUP BY run)
  USING (run)
