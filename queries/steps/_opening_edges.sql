-- Until when was each process's GPU still on work from before its first step?
-- That work is recorded and belongs to no step; or it is not in the file, and shows as a first wait of over 1 ms
-- by work that had been launched. Such a wait is the job's own if later steps have it too, or if the GPU had been
-- at the first step for over ten times as long.
-- grain: trace_id, pid
WITH waits AS (
  SELECT w.run, w.trace_id, w.pid, w.step, w.start_ns, least(w.start_ns - call_end_ns, gap_ns) AS wait_ns
  FROM _gpu_coverage w
  JOIN _gpu_launches l ON l.run = w.run AND l.trace_id = w.trace_id AND l.gpu_event_id = w.event_id
  WHERE coalesce(gap_ns > 1_000_000, true) AND w.start_ns - call_end_ns > 1_000_000
),
first_waits AS (
  SELECT f.run, f.trace_id, f.pid, min(start_ns) FILTER (w.step IS NOT DISTINCT FROM f.step) AS end_ns
  FROM _first_steps f
  JOIN waits w ON w.run = f.run AND w.trace_id = f.trace_id AND w.pid IS NOT DISTINCT FROM f.pid
  GROUP BY f.run, f.trace_id, f.pid
  HAVING arg_min(wait_ns, start_ns) > 2 * coalesce(max(wait_ns) FILTER (w.step <> f.step), 0)
    AND 10 * arg_min(wait_ns, start_ns) >= min(start_ns) - any_value(main_start_ns)
),
earlier AS (
  SELECT f.run, f.trace_id, f.pid,
    least(max(w.end_ns) FILTER (w.step IS NULL AND f.step IS NOT NULL AND w.start_ns < main_start_ns), main_start_ns)
      AS recorded_ns,
    count(*) FILTER (w.step IS NULL AND f.step IS NOT NULL AND w.start_ns < main_start_ns) > 0 AS is_recorded,
    if(sum(if(w.start_ns < u.end_ns, duration_ns, 0)) < work_ns / 10, u.end_ns, NULL) AS unrecorded_ns
  FROM _first_steps f
  JOIN gpu_work w ON w.run = f.run AND w.trace_id = f.trace_id AND w.pid IS NOT DISTINCT FROM f.pid
  LEFT JOIN first_waits u ON u.run = f.run AND u.trace_id = f.trace_id AND u.pid IS NOT DISTINCT FROM f.pid
  GROUP BY f.run, f.trace_id, f.pid, main_start_ns, work_ns, u.end_ns
)
SELECT
  run, trace_id, pid,
  greatest(if(is_recorded, recorded_ns, NULL), unrecorded_ns) AS ready_at -- When the GPU was free for the first step.
FROM earlier
WHERE ready_at IS NOT NULL
