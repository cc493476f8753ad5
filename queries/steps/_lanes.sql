-- Which GPUs does each process's time count on?
-- Those that it computes on: one that was only copied to would halve the mean. Without any, all that it uses.
-- grain: trace_id, pid, device
SELECT run, trace_id, pid, device
FROM gpu_work
GROUP BY run, trace_id, pid, device
QUALIFY bool_or(activity <> 'copy') = bool_or(bool_or(activity <> 'copy')) OVER (PARTITION BY run, trace_id, pid)
