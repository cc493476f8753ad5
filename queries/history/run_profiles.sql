-- What kind of run is each, and what does a typical step of it take?
-- Means over the run's processes, and per GPU. Only runs with the same hardware, ranks, basis and main metric
-- can be compared. Without steps, the figures are those of the whole trace.
-- grain: run
-- order: time
-- show: run, wall_ns, compute_ns, idle_ns, steps, hardware
-- start here: 1
SELECT
  run, time, hardware, ranks, basis, main_metric, steps, typical_steps, wall_ns, compute_ns, exposed_comm_ns,
  exposed_copy_ns, idle_ns, launches, noise_ns, mean_wall_ns, kernel_total_ns, traces, labels, time_source, phase,
  step_source, ranks_present, is_pruned
FROM runs
JOIN _run_figures USING (run)
