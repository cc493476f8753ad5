-- What does a typical step gain in a replay without each finding? The replay fills this in after _stretches.
-- replays: _stretches, step_windows, step_flags, run_processes, runtime_calls, gpu_work, transfers, blocking_calls
-- replays: events, host_stalls, stragglers, small_grids, kernel_losses, findings
SELECT '' AS run, '' AS finding, '' AS change, 0::DOUBLE AS gain_ns, 0::DOUBLE AS least_gain_ns,
  0::DOUBLE AS most_gain_ns, 0::DOUBLE AS error_pct, 0::DOUBLE AS unexplained_pct
WHERE false
