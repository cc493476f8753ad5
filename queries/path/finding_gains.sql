-- What would fixing each finding gain, by a replay?
-- Time that is freed in one place is often lost in a wait at the next, so a gain can be far from the cost. NULL
-- where the model cannot explain the trace; `tracewh whatif` says why. A run that uses graphs has no row for them,
-- nor has one without steps for a loader that it waits for before its first GPU work.
-- grain: run, finding
-- check: low_pct <= gain_pct AND gain_pct <= high_pct
-- order: gain_ns DESC
-- storage: summary
SELECT
  run, -- The run that it belongs to.
  finding, -- The finding, as in findings.
  change, -- What was replayed. It may fix other findings too.
  round(if(s.gain_ns < 0, 0, s.gain_ns))::BIGINT AS gain_ns, -- What a step would save, in the mean over all phases.
  pct(if(s.gain_ns < 0, 0, s.gain_ns), wall_ns) AS gain_pct, -- That as a share of it.
  error_pct AS model_error_pct, -- How far the model is off when it predicts one step from another's graph; NULL without two similar steps.
  unexplained_pct, -- The share of the critical path that waits for nothing known.
  pct(if(least_gain_ns < 0, 0, least_gain_ns), wall_ns) AS low_pct, -- The least gain that the trace allows, with the usual error of such a change.
  pct(if(most_gain_ns < 0, 0, most_gain_ns), wall_ns) AS high_pct, -- The most.
  then_bound -- Where it gains under 1%: what bounds most of a step afterwards; see critical_path.
FROM _replayed_steps s
SEMI JOIN (FROM _finding_candidates WHERE worth_pct >= 1 OR finding = 'top_kernel') USING (run, finding)
ANTI JOIN (FROM _edge_findings WHERE finding = 'input_bound') USING (run, finding)
