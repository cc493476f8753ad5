-- How much of the wait in each matched collective is a pipeline's bubble, or only the ranks' skew at the start?
-- A wait for another stage of a pipeline is its bubble, in whatever collective it shows.
-- That ranks began the capture at different moments can only show in the first one. It ends on all ranks together,
-- so a rank that had been in its window for longer by then than the last to arrive had begun that much earlier.
-- No clocks are compared.
-- grain: trace_id, event_id
-- check: skew_ns BETWEEN 0 AND wait_ns
-- storage: temporary
-- empty without: collectives
WITH placed AS (
  SELECT c.*, s.stage, c.start_ns + c.duration_ns - w.window_start_ns AS since_start_ns,
    coalesce(w.position = 1, false) AND c.step IS NOT DISTINCT FROM w.step
      AND c.start_ns = min(c.start_ns) OVER (PARTITION BY c.run, c.trace_id, c.member) AS is_first
  FROM collectives c
  LEFT JOIN (FROM _step_windows WHERE position = 1) w
    ON w.run = c.run AND w.trace_id = c.trace_id AND w.pid IS NOT DISTINCT FROM c.pid
  LEFT JOIN _stages s ON s.run = c.run AND s.member = c.member
  WHERE wait_ns IS NOT NULL
),
skewed AS (
  SELECT *, coalesce(stage <> min(stage) FILTER (is_last) OVER same, false) AS is_bubble,
    coalesce(if(is_first,
    least(greatest(since_start_ns - min(since_start_ns) FILTER (wait_ns = 0) OVER same, 0), wait_ns), 0), 0) AS skew_ns
  FROM placed
  WINDOW same AS (PARTITION BY run, meeting)
)
SELECT
  run, trace_id, event_id, pid, device, member, step, start_ns, wait_ns, is_last, matched_ranks,
  skew_ns::BIGINT AS skew_ns, -- The part of its wait that is the ranks' skew at the start.
  is_bubble, -- Whether it waited for another stage of a pipeline.
  -- For the last rank, the sum of the others' waits without the skew and the bubble.
  if(is_last, sum(if(is_bubble, 0, wait_ns - skew_ns)) OVER (PARTITION BY run, meeting), 0)::BIGINT
    AS caused_wait_ns
FROM skewed
