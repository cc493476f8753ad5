-- How long does each stage of a pipeline work and wait in a typical step, and which is out of balance?
-- Stages are inferred from who waits for whose first result in a step. A stage has a row for each of its ranks.
-- grain: run, member
-- order: stage, rank
-- show: stage, rank, work_ns, bubble_ns, bubble_pct, excess_pct, is_overloaded
-- storage: summary
-- pending: 'not_computed' AS member
-- empty without: _rank_steps WHERE stage IS NOT NULL
WITH compared AS (
  SELECT *, avg(compute_ns + copy_ns) OVER (PARTITION BY run, stage) AS stage_ns,
    avg(compute_ns + copy_ns) OVER (
      PARTITION BY run ORDER BY stage ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE GROUP
    ) AS others_ns
  FROM _rank_steps
  WHERE stage IS NOT NULL
)
SELECT
  run,
  stage, -- Its place among the recorded stages, from 0.
  rank, -- The rank; NULL where the trace does not record it.
  round(wall_ns)::BIGINT AS wall_ns, -- The mean of its typical steps.
  round(compute_ns + copy_ns)::BIGINT AS work_ns, -- The part in which it computes or copies.
  round(bubble_ns)::BIGINT AS bubble_ns, -- The part in which it only waits for another stage, in a send, receive or collective.
  round(comm_ns)::BIGINT AS comm_ns, -- The part in which it only communicates otherwise.
  round(idle_ns)::BIGINT AS idle_ns, -- The part in which nothing runs on its GPU.
  pct(compared.bubble_ns, compared.wall_ns) AS bubble_pct, -- The bubble as a share of the step.
  pct(stage_ns - others_ns, others_ns) AS excess_pct, -- How much longer its stage works than the mean of the other stages.
  excess_pct >= 10 AND stage_ns = max(stage_ns) OVER (PARTITION BY run) AS is_overloaded, -- Whether its stage works longest, and by 10% or more.
  member -- The rank; where that is not recorded, its GPU, process and trace.
FROM compared
