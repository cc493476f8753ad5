-- What does a typical step gain in a replay without each finding? See replay/stored.py.
-- storage: temporary
-- reads: _path, _step_windows, steps, events, runtime_calls, gpu_work, correlations, syncs, blocking_calls, collectives
-- reads: _host_stalls, _step_flags, _run_processes, transfers, stragglers, small_grids, kernel_losses, findings
SELECT '' AS run, '' AS finding, '' AS change, 0::DOUBLE AS gain_ns, 0::DOUBLE AS least_gain_ns,
  0::DOUBLE AS most_gain_ns, 0::DOUBLE AS error_pct, 0::DOUBLE AS unexplained_pct
WHERE false
