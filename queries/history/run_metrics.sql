-- What are the numbers to follow from run to run?
-- step_wall_ns (wall_ns without steps) and its parts compute_ns, exposed_comm_ns, exposed_copy_ns and idle_ns;
-- mean_step_wall_ns; gpu_busy_ns; launches; tokens_per_s; mfu_pct; peak_memory_bytes; kernel_total_ns without a timeline; and
-- measured.NAME, the mean over the run's traces. Times are those of a typical step of the main phase, per GPU.
-- A run of replayed kernels has kernel_call_ns, the time of one launch of each kernel.
-- Another phase has phase.NAME.wall_ns and phase.NAME.tokens_per_s. Where steps were inferred, the whole trace still
-- has wall_ns, trace_gpu_busy_ns and trace_launches.
-- grain: run, metric
-- order: metric
-- start here: 12
SELECT
  run, time, metric, value, unit,
  metric = main_metric AS is_main, -- Whether diff, trend and check use it by default.
  hardware, ranks, basis, labels
FROM _run_values
JOIN run_profiles USING (run)
WHERE metric IS NOT NULL
