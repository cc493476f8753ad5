SELECT concat(name, ' in ' || op_name) FROM blocking_calls
SEMI JOIN replayed p ON p.run = blocking_calls.run AND p.trace_id = blocking_calls.trace_id AND p.pid IS NOT DISTINCT FROM blocking_calls.pid
GROUP BY 1 ORDER BY sum(duration_ns) DESC, 1 LIMIT 3
