-- Which findings of a run without steps lie mostly before its first GPU work or after its last?
-- A replay leaves that time as it is, so it cannot say what fixing them wins.
-- grain: run, finding
-- storage: temporary
SELECT run, finding
FROM (FROM _slices WHERE step IS NULL AND state = 'idle') s
JOIN finding_kinds USING (cause)
JOIN (
  SELECT run, trace_id, device, min(start_ns) AS first_ns, max(start_ns) AS last_ns
  FROM _slices
  WHERE step IS NULL AND state <> 'idle'
  GROUP BY run, trace_id, device
) USING (run, trace_id, device)
ANTI JOIN steps USING (run)
WHERE finding IN ('input_bound', 'allocation', 'profiler_overhead')
GROUP BY run, finding
HAVING sum(duration_ns) FILTER (start_ns NOT BETWEEN first_ns AND last_ns) > 0.75 * sum(duration_ns)
