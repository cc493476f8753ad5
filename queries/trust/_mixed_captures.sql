-- Which runs average captures of one rank whose steps differ, as after a name was used for a before and an after?
-- A difference of 2% counts if a file was captured again under its old path, and otherwise one of 10%.
-- A server's steps differ with its batches, so they do not count.
-- grain: run
WITH captures AS (
  SELECT run, t.rank, s.phase, any_value(t.source) AS source, max(s.wall_ns) AS wall_ns
  FROM typical_step s JOIN traces t USING (run, trace_id)
  WHERE s.steps > 0 AND coalesce(s.phase, '') NOT IN ('prefill', 'decode', 'mixed', 'idle')
    AND (t.rank IS NOT NULL OR coalesce(t.world_size, 1) = 1)
  GROUP BY run, trace_id, t.rank, s.phase
),
mixed AS (
  SELECT run, count(*) AS captures, min(wall_ns) AS low_ns, max(wall_ns) AS high_ns,
    count(DISTINCT source) < count(*) AS shares_a_path
  FROM captures
  GROUP BY run, rank, phase
  HAVING high_ns > if(shares_a_path, 1.02, 1.1) * low_ns
)
SELECT
  run,
  bool_or(shares_a_path) AS shares_a_path, -- Whether two of them were read from the same path.
  printf('the run %s averages %d traces whose steps take from %s to %s; if they are separate measurements, give each its own run with `tracewh label TRACE --move-to RUN`',
    run, max(captures), human_time(min(low_ns)), human_time(max(high_ns))) AS message -- The same in words.
FROM mixed
GROUP BY run
