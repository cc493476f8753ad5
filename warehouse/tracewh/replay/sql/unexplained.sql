SELECT coalesce(cost_pct, 0) AS share_pct
FROM (SELECT DISTINCT run_number, run FROM replayed)
LEFT JOIN (FROM _finding_costs WHERE finding = 'unexplained_idle') USING (run)
ORDER BY run_number
