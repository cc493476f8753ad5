-- What ran on each GPU, and what did it add to the time that the GPU was busy?
-- grain: trace_id, event_id
-- check: added_busy_ns BETWEEN 0 AND duration_ns
-- check: solo_ns BETWEEN 0 AND duration_ns
SELECT
  run, trace_id, event_id, kind, activity, name, pid, rank, device, stream, start_ns, end_ns, duration_ns, op_name, step,
  gap_ns, added_busy_ns, added_compute_ns, added_comm_ns, added_kernel_ns, added_step_ns, added_launch_ns,
  is_first_of_launch, solo_ns
FROM gpu_work
JOIN _coverage USING (run, trace_id, event_id)
