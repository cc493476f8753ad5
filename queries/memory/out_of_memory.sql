-- Which allocations failed, what did they ask for, and what was free?
-- Needs a memory snapshot with a history. A program may catch the error and go on.
-- grain: trace_id, event_id
-- order: trace_id, event_id
-- keywords: OOM
SELECT
  run, trace_id, event_id, pid, device,
  start_ns AS time_ns, -- When, on the trace's own clock.
  TRY_CAST(args ->> 'requested_bytes' AS BIGINT) AS requested_bytes, -- What was asked for.
  TRY_CAST(args ->> 'device_free_bytes' AS BIGINT) AS device_free_bytes, -- What the driver still had free.
  TRY_CAST(args ->> 'allocated_bytes' AS BIGINT) AS allocated_bytes, -- What was in use.
  TRY_CAST(args ->> 'reserved_bytes' AS BIGINT) AS reserved_bytes, -- What the allocator held, in use or not.
  args ->> 'op_name' AS op_name, -- The operator that asked.
  args ->> 'file' AS file, -- The file of the line that asked.
  TRY_CAST(args ->> 'line' AS INTEGER) AS line, -- That line.
  args ->> 'function' AS function -- Its function.
FROM events
WHERE category = 'memory_snapshot' AND name = 'oom'
