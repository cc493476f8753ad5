SELECT * EXCLUDE (run, flop),
  (SELECT list_sort(list(DISTINCT format)) FROM _manifest WHERE run = $run) AS formats,
  (SELECT max(peak_allocated_bytes)::DOUBLE FROM peak_memory WHERE run = $run AND device IS NOT NULL) AS peak_memory_bytes
FROM run_profiles
LEFT JOIN _run_efficiency USING (run)
WHERE run = $run
