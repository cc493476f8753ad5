SELECT finding, cost_ns, cost_pct, evidence, advice, change, gain_ns, gain_pct, low_pct, high_pct
FROM findings
LEFT JOIN finding_gains USING (run, finding)
WHERE run = $run AND finding <> 'not_computed'
ORDER BY cost_ns DESC NULLS LAST, finding
