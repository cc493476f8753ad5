-- The host's stalls that have one of some causes.
SELECT process, start_ns - origin_ns AS start_ns, end_ns - origin_ns AS end_ns
FROM _host_stalls s
JOIN replayed p ON p.run = s.run AND p.trace_id = s.trace_id AND coalesce(s.pid = p.pid, true)
WHERE cause IN $1::VARCHAR[]
