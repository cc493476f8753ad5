-- A run that version 0.1 pruned has its gains in finding_gains alone, and no positions.
SELECT position, finding, target, cost_ns, cost_pct, evidence, advice, change,
  if(position IS NULL, g.gain_ns, f.gain_ns) AS gain_ns, if(position IS NULL, g.gain_pct, f.gain_pct) AS gain_pct,
  f.low_pct, f.high_pct
FROM findings f
LEFT JOIN finding_gains g USING (run, finding)
WHERE run = $run AND finding <> 'not_computed'
ORDER BY position, coalesce(g.gain_pct, cost_pct) DESC NULLS LAST, cost_ns DESC NULLS LAST, finding
