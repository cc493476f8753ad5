-- What does a typical step of each process take, and how much do steps differ?
-- Typical values are means over the middle half of the steps that are neither warm-up nor cut off: as robust
-- as a median, and their parts still add up. Where stalls recur, they are means over all those steps but a spike.
-- Where steps differ in kind, this is the main phase; see phase_summary.
-- grain: trace_id, pid
-- check: compute_ns + exposed_comm_ns + exposed_copy_ns + idle_ns = wall_ns
-- check: wall_ns BETWEEN min_wall_ns AND max_wall_ns
-- storage: summary
-- spans: one trace
-- show: wall_ns, compute_ns, idle_ns, exposed_comm_ns, exposed_copy_ns
SELECT
  run, trace_id, pid, rank,
  all_steps AS steps, -- How many steps it has; 0 without steps, when the whole trace stands for one.
  typical_steps, wall_ns, compute_ns, exposed_comm_ns, exposed_copy_ns, idle_ns, kernels, gpu_busy_ns, noise_ns,
  mean_wall_ns, min_wall_ns, max_wall_ns, central_steps, all_flagged, phase, source, stalls_recur
FROM _phase_steps
WHERE is_main
