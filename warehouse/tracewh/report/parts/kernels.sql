SELECT name, kernel_id(name) AS id, any_value(label) AS label, any_value(class) AS class, sum(calls) AS calls, sum(total_ns) AS total_ns,
  pct(sum(total_ns), sum(sum(total_ns)) OVER ()) AS share_pct, sum(total_ns) / sum(calls) AS mean_ns, max(max_ns) AS max_ns
FROM kernel_summary
SEMI JOIN run_profiles USING (run, basis)
LEFT JOIN _kernel_labels USING (run, name)
WHERE run = $run
GROUP BY name
ORDER BY total_ns DESC NULLS LAST, calls DESC, name
