-- What is the one cause of each moment, by the claims in the table of this name?
CREATE MACRO _settled(given) AS TABLE
WITH causes AS (
  SELECT state, cause, 1 << precedence AS flag FROM slice_causes
),
states AS (
  SELECT state, bit_or(flag) AS candidates, max(flag) AS fallback FROM causes GROUP BY state
),
flagged AS (
  SELECT run, trace_id, pid, device, flag, start_ns, end_ns FROM query_table(given) JOIN causes USING (cause)
),
fitted AS (
  SELECT * EXCLUDE (state), (claimed & candidates) | fallback AS fitting
  FROM _moments('flagged')
  JOIN states USING (state)
)
SELECT
  run,
  trace_id,
  pid,
  rank, -- The process's rank.
  device,
  step, -- The step whose window it lies in.
  state, -- compute; else communication; else copy; else idle.
  cause, -- Its one cause; see slice_causes.
  start_ns, -- Start of the slice.
  end_ns, -- End of the slice.
  end_ns - start_ns AS duration_ns -- Its length.
FROM fitted
JOIN causes ON flag = fitting & (-fitting) -- The lowest bit that is set.
