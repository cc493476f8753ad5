-- Which copies were slowed by pageable host memory?
-- Those of 64 KiB or more, or of unknown size. Pinning would not speed up smaller ones.
-- grain: trace_id, event_id
-- order: duration_ns DESC
-- storage: temporary
SELECT run, trace_id, event_id, direction, bytes, duration_ns, op_name, step, pid, device, start_ns, end_ns
FROM _transfers
WHERE host_memory = 'pageable' AND coalesce(bytes >= 65536, true)
