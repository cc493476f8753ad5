-- Which runs are of one job, by what they run?
-- Each variant joins the earlier one that is most like it, if they are the same work: that makes families. A family
-- then continues a related one if it took that one's place, as after an upgrade that renames most kernels. Work that
-- takes turns with other work, night after night, is another job.
-- grain: run
-- spans: all runs
WITH RECURSIVE likeness AS MATERIALIZED (
  FROM _likeness WHERE relation <> 'other work'
),
placed AS MATERIALIZED (
  SELECT run, number, row_number() OVER (ORDER BY time, length(run), run) AS place
  FROM runs
  JOIN (SELECT run, variant FROM _run_work) USING (run)
  JOIN _variants USING (variant)
),
frequent AS MATERIALIZED (
  SELECT number, list(place) AS places FROM placed GROUP BY number HAVING count(*) >= 5
),
taking_turns AS (
  SELECT later
  FROM likeness JOIN frequent old ON old.number = earlier JOIN frequent own ON own.number = later
  WHERE relation = 'same' AND len(_stretches(_turns(old.places, own.places))) >= 5
),
taken AS (
  -- A variant whose sizes are unknown is like those of all sizes, and only the first of them may join it.
  SELECT first.earlier, rival.later
  FROM likeness first JOIN likeness rival ON rival.earlier = first.later
  WHERE first.relation = 'same' AND rival.relation = 'other sizes'
),
parents AS MATERIALIZED (
  SELECT later AS number, first(earlier ORDER BY score DESC, earlier) AS parent
  FROM likeness
  ANTI JOIN taking_turns USING (later)
  ANTI JOIN taken USING (earlier, later)
  WHERE relation = 'same'
  GROUP BY later
),
families AS (
  SELECT DISTINCT number, number AS family FROM placed ANTI JOIN parents USING (number)
  UNION ALL
  SELECT p.number, family FROM families f JOIN parents p ON p.parent = f.number
),
spans AS MATERIALIZED (
  SELECT family, min(place) AS first_place, max(place) AS last_place, list(place) AS places
  FROM placed JOIN families USING (number)
  GROUP BY family
),
related AS (
  SELECT later AS family, f.family AS predecessor, max(score) AS score, bool_or(relation = 'same') AS is_same,
    if(bool_or(is_version), 1, 3) AS least_runs
  FROM likeness JOIN families f ON f.number = earlier SEMI JOIN spans s ON s.family = later
  GROUP BY later, f.family
  HAVING NOT bool_or(relation = 'other sizes')
),
ordered AS (
  SELECT r.*, own.first_place, own.last_place, _turns(old.places, own.places) AS turns, _stretches(turns) AS stretches
  FROM related r JOIN spans own USING (family) JOIN spans old ON old.family = predecessor
),
claims AS MATERIALIZED (
  -- It may have been tried in a few pull requests first, and an old branch may run afterwards.
  SELECT family, predecessor, score, first_place, last_place
  FROM ordered
  WHERE position('1' IN turns) > least_runs AND (len(stretches) = 1 OR list_max(stretches) >= 3 AND (
    len(stretches) <= 3 OR list_max(stretches) > 2 * list_median(stretches) AND (is_same OR len(stretches) <= 6)))
  QUALIFY row_number() OVER (PARTITION BY family ORDER BY score DESC, predecessor) = 1
),
successors AS MATERIALIZED (
  -- Of two that run side by side, only the one that is more alike continues the job.
  FROM claims c
  ANTI JOIN claims rival ON rival.predecessor = c.predecessor
    AND rival.first_place <= c.last_place AND c.first_place <= rival.last_place AND c.first_place < c.last_place
    AND rival.first_place < rival.last_place AND (rival.score, c.family) > (c.score, rival.family)
),
lines AS (
  SELECT family, family AS line FROM spans ANTI JOIN successors USING (family)
  UNION ALL
  SELECT s.family, line FROM lines l JOIN successors s ON s.predecessor = l.family
)
SELECT
  run,
  line, -- The number of the first variant of its job.
  family <> line AS is_successor, -- Whether it is of that job only as it took the place of a related one.
  number -- That of its own variant.
FROM placed
JOIN families USING (number)
JOIN lines USING (family)
