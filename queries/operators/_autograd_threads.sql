-- For which thread does each of autograd's threads run the backward pass?
-- For the one that ran most of its forward operators; without those, for the busiest of the process's others.
-- grain: trace_id, pid, tid
WITH threads AS (
  SELECT run, trace_id, pid, tid, count(*) AS ranges,
    bool_and(regexp_matches(name, '^autograd::|^torch::autograd::|Backward'))
      FILTER (parent_id IS NULL AND kind = 'operator')
      OR count(*) FILTER (parent_id IS NULL AND name LIKE 'autograd::engine%') > count(*) FILTER (parent_id IS NULL) / 2
      OR count(*) FILTER (parent_id IS NULL AND contains(name, 'Backward')) > count(*)
        FILTER (parent_id IS NULL) / 2 AS is_autograd
  FROM events
  WHERE kind IN ('operator', 'annotation')
  GROUP BY run, trace_id, pid, tid
),
forward AS (
  SELECT l.run, l.trace_id, l.pid, l.tid, mode(f.tid) AS forward_tid
  FROM _gpu_launches l
  JOIN events f ON f.run = l.run AND f.trace_id = l.trace_id AND f.event_id = l.forward_op_event_id
  GROUP BY l.run, l.trace_id, l.pid, l.tid
)
SELECT
  run, trace_id, pid, tid,
  -- The thread that waits for it.
  coalesce(forward_tid, arg_max(tid, ranges) FILTER (is_autograd IS NOT true)
    OVER (PARTITION BY run, trace_id, pid)) AS caller_tid
FROM threads
LEFT JOIN forward USING (run, trace_id, pid, tid)
QUALIFY (is_autograd OR forward_tid IS NOT NULL) AND caller_tid <> tid
