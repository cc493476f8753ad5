-- What is the most that graphs or fusion could save in a typical step?
-- Upper bounds, which overlap: do not add them. Graphs remove the idle time that launching causes. Fusion
-- removes at most the kernels under 10 µs and the gaps before them.
-- grain: trace_id, pid, device
-- check: graphs_save_ns <= wall_ns
-- show: wall_ns, launches, graphs_save_pct, fusion_saves_pct, short_kernels
WITH central AS (
  SELECT run, trace_id, pid, step FROM _step_flags WHERE is_central
),
idle AS (
  SELECT t.run, t.trace_id, t.pid, t.rank, t.device, count(DISTINCT coalesce(t.step, -1)) AS steps,
    sum(duration_ns) AS wall_ns,
    sum(if(cause IN ('host_late', 'queued'), duration_ns, 0)) AS launching_ns
  FROM time_ledger t
  SEMI JOIN central c ON c.run = t.run AND c.trace_id = t.trace_id AND c.pid IS NOT DISTINCT FROM t.pid
    AND c.step IS NOT DISTINCT FROM t.step
  GROUP BY t.run, t.trace_id, t.pid, t.rank, t.device
),
launches AS (
  SELECT l.run, l.trace_id, l.pid, l.device, count(DISTINCT call_event_id) AS calls, sum(call_ns) AS call_ns,
    count(*) FILTER (kind = 'kernel') AS kernels,
    count(*) FILTER (kind = 'kernel' AND duration_ns < 10_000) AS short_kernels,
    sum(if(kind = 'kernel' AND duration_ns < 10_000, duration_ns + if(gap_ns <= 5_000_000, gap_ns, 0), 0)) AS short_ns
  FROM launch_overhead l
  SEMI JOIN central c ON c.run = l.run AND c.trace_id = l.trace_id AND c.pid IS NOT DISTINCT FROM l.pid
    AND c.step IS NOT DISTINCT FROM l.step
  GROUP BY l.run, l.trace_id, l.pid, l.device
)
SELECT
  i.run,
  i.trace_id,
  i.pid,
  i.rank,
  i.device,
  (wall_ns // steps)::BIGINT AS wall_ns, -- The wall time of a typical step.
  calls / steps AS launches, -- Calls that launched work, per step.
  kernels / steps AS kernels, -- Kernels per step.
  short_kernels / steps AS short_kernels, -- Kernels under 10 µs per step.
  (call_ns // steps)::BIGINT AS call_ns, -- The host's time in those calls, per step.
  (launching_ns // steps)::BIGINT AS graphs_save_ns, -- Idle time per step because the host was late or between queued kernels.
  pct(launching_ns, i.wall_ns) AS graphs_save_pct, -- That as a share of wall time.
  (least(short_ns, i.wall_ns) // steps)::BIGINT AS fusion_saves_ns, -- Short kernels and the gaps before them, per step.
  pct(least(short_ns, i.wall_ns), i.wall_ns) AS fusion_saves_pct -- That as a share of wall time.
FROM idle i
JOIN launches l ON l.run = i.run AND l.trace_id = i.trace_id AND l.pid IS NOT DISTINCT FROM i.pid
  AND l.device IS NOT DISTINCT FROM i.device
