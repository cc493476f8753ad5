-- When does a training program that names no loader seem to wait for its batch?
-- In each pause of over 5 ms without a launch, copy or sync that ends with a copy of 1 MB or more to the GPU, if there are three.
-- A program that copies much back may be computing on the host, as an offloaded optimiser does, and is left out.
-- grain: trace_id, event_id
WITH training AS (
  SELECT DISTINCT run, trace_id FROM kernel_summary WHERE regexp_matches(name, '(?i)backward|bwd|[dw]grad|_bw_')
),
batches AS (
  SELECT run, trace_id, event_id AS gpu_event_id
  FROM _transfers
  SEMI JOIN training USING (run, trace_id)
  WINDOW trace AS (PARTITION BY run, trace_id)
  QUALIFY direction = 'HtoD' AND bytes >= 1_000_000
    AND sum(if(direction = 'DtoH', bytes, 0)) OVER trace < sum(if(direction = 'HtoD', bytes, 0)) OVER trace / 10
),
calls AS (
  SELECT DISTINCT run, trace_id, call_event_id AS event_id, pid, tid, call_start_ns
  FROM _gpu_launches
  SEMI JOIN batches USING (run, trace_id, gpu_event_id)
)
SELECT
  c.run, c.trace_id, c.event_id, c.pid, c.tid,
  r.end_ns AS start_ns, -- The end of the process's last call before it.
  c.call_start_ns AS end_ns -- When the copy was called.
FROM calls c
ASOF JOIN (
  SELECT run, trace_id, pid, end_ns
  FROM runtime_calls
  SEMI JOIN calls USING (run, trace_id)
  WHERE class IN ('launch', 'copy', 'sync')
) r ON r.run = c.run AND r.trace_id = c.trace_id AND r.pid = c.pid AND c.call_start_ns >= r.end_ns
WHERE c.call_start_ns - r.end_ns > 5_000_000
QUALIFY count(*) OVER (PARTITION BY c.run, c.trace_id, c.pid) >= 3
