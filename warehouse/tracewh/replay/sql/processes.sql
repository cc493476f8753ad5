-- The processes that have windows. All times are counted from the start of the process's first.
CREATE OR REPLACE TEMP TABLE replayed AS
SELECT (row_number() OVER (ORDER BY run, trace_id, pid) - 1)::INTEGER AS process,
  (dense_rank() OVER (ORDER BY run) - 1)::INTEGER AS run_number,
  run, trace_id, pid, any_value(rank) AS rank, min(window_start_ns) AS origin_ns
FROM _step_windows
GROUP BY run, trace_id, pid;

CREATE OR REPLACE TEMP VIEW replayed_events AS
SELECT process, e.* REPLACE (start_ns - origin_ns AS start_ns, end_ns - origin_ns AS end_ns)
FROM events e
JOIN replayed p ON p.run = e.run AND p.trace_id = e.trace_id AND p.pid IS NOT DISTINCT FROM e.pid
WHERE end_ns IS NOT NULL;

CREATE OR REPLACE TEMP VIEW replayed_calls AS
SELECT process, c.* REPLACE (start_ns - origin_ns AS start_ns, end_ns - origin_ns AS end_ns)
FROM runtime_calls c
JOIN replayed p ON p.run = c.run AND p.trace_id = c.trace_id AND p.pid IS NOT DISTINCT FROM c.pid
WHERE end_ns IS NOT NULL;

CREATE OR REPLACE TEMP VIEW replayed_work AS
SELECT process, w.* REPLACE (start_ns - origin_ns AS start_ns, end_ns - origin_ns AS end_ns)
FROM gpu_work w
JOIN replayed p ON p.run = w.run AND p.trace_id = w.trace_id AND p.pid IS NOT DISTINCT FROM w.pid
