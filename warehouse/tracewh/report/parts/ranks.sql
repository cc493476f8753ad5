SELECT p.rank, pid, wall_ns, compute_ns, exposed_comm_ns, exposed_copy_ns, idle_ns, caused_wait_ns, is_straggler
FROM _run_processes p
LEFT JOIN stragglers s ON s.run = p.run AND s.rank = p.rank
WHERE p.run = $run
ORDER BY p.rank, pid
