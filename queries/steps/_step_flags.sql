-- Which steps are not like the others of their phase, and which stand for the job?
-- backlog: a first marked step that waited for earlier work for over 1% of its time. cut_off: steps at either end
-- with under 90% of the usual kernels (without kernels, a last one under half the usual time), and the last step of
-- a partial trace. warm_up: leading steps that take over 1.2 times as long as the later ones, where loading,
-- compiling, allocating, the first batch or the profiler explain a quarter of that or more.
-- Stalls recur if, even without a slow start and the longest step, the mean is 5% above that of the middle half (2%
-- with three slow steps), or if a quarter or more of the steps take 1.5 times as long as the quick ones.
-- grain: trace_id, pid, step
-- storage: summary
-- stored as: step_flags
-- spans: one trace
WITH stalled AS (
  SELECT s.run, s.trace_id, s.pid, s.position,
    sum(least(h.end_ns, window_end_ns) - greatest(h.start_ns, window_start_ns)) AS stalled_ns
  FROM (FROM _step_windows WHERE position <= 10 AND step IS NOT NULL) s
  JOIN (FROM _host_stalls WHERE cause NOT IN ('sync', 'pageable_copy')) h ON h.run = s.run AND h.trace_id = s.trace_id
  WHERE coalesce(h.pid = s.pid, true) AND h.start_ns < window_end_ns AND h.end_ns > window_start_ns
  GROUP BY s.run, s.trace_id, s.pid, s.position
),
placed AS (
  SELECT s.*, t.partial, s.position = max(s.position) OVER process AS is_last,
    coalesce(stalled_ns, 0) - min(coalesce(stalled_ns, 0)) FILTER (s.position <= 10) OVER process AS one_off_ns
  FROM _step_windows s
  JOIN traces t ON t.run = s.run AND t.trace_id = s.trace_id
  LEFT JOIN (SELECT * RENAME (position AS place) FROM stalled) h
    ON h.run = s.run AND h.trace_id = s.trace_id AND h.pid IS NOT DISTINCT FROM s.pid AND h.place = s.position
  WINDOW process AS (PARTITION BY s.run, s.trace_id, s.pid)
),
sized AS (
  -- The first step may be inflated, so it sets the norm only if there is no other.
  SELECT *,
    median(kernels) FILTER (NOT is_last AND position > 1) OVER alike AS middle_kernels,
    coalesce(middle_kernels, median(kernels) FILTER (NOT is_last) OVER alike) AS usual_kernels,
    median(wall_ns) FILTER (NOT is_last AND position > 1) OVER alike AS usual_wall_ns,
    max(kernels) OVER alike AS most_kernels,
    max(wall_ns) FILTER (NOT is_last) OVER alike AS longest_ns
  FROM placed
  WINDOW alike AS (PARTITION BY run, trace_id, pid, phase)
),
trimmed AS (
  SELECT *,
    coalesce(CASE
      WHEN position = 1 THEN false
      WHEN most_kernels > 0 THEN kernels = 0 OR kernels < 0.9 * usual_kernels
      ELSE is_last AND wall_ns < coalesce(0.5 * usual_wall_ns, 0.01 * longest_ns)
    END, false) AS is_short,
    bool_and(is_short) OVER (PARTITION BY run, trace_id, pid ORDER BY position DESC ROWS UNBOUNDED PRECEDING)
      OR coalesce(partial AND is_last, false)
      OR coalesce(position = 1 AND batch_size IS NULL AND kernels < 0.9 * middle_kernels, false) AS is_cut_off
  FROM sized
),
paced AS (
  SELECT *,
    median(wall_ns) FILTER (position > 1 AND NOT is_cut_off) OVER (PARTITION BY run, trace_id, pid, phase) AS later_ns,
    -- A first step that does other work has no later one to be held against. Then most of it must be one-off.
    coalesce(if(later_ns IS NULL,
      batch_size IS NULL AND phase IS NOT NULL AND one_off_ns > wall_ns / 2,
      wall_ns > 1.2 * later_ns AND one_off_ns >= (wall_ns - later_ns) / 4), false) AS is_slowed
  FROM trimmed
),
flagged AS (
  SELECT *, CASE
      WHEN step IS NULL THEN NULL
      WHEN is_cut_off THEN 'cut_off'
      WHEN bool_and(is_slowed) OVER (PARTITION BY run, trace_id, pid ORDER BY position ROWS UNBOUNDED PRECEDING)
        THEN 'warm_up'
      WHEN position = 1 AND before_ns > 0.01 * wall_ns AND source IS DISTINCT FROM 'inferred' THEN 'backlog'
    END AS flag
  FROM paced
),
chosen AS (
  -- The least doubtful steps of each phase are used, but warm-up and cut steps only if the process has no others.
  SELECT *, coalesce(list_position(['backlog', 'warm_up', 'cut_off'], flag), 0) AS doubt,
    doubt = min(doubt) OVER (PARTITION BY run, trace_id, pid, phase)
      AND doubt <= greatest(min(doubt) OVER (PARTITION BY run, trace_id, pid), 1) AS is_typical
  FROM flagged
),
ranked AS (
  SELECT run, trace_id, pid, step, position, phase, flag, is_typical, wall_ns,
    count(*) OVER alike AS steps, row_number() OVER (alike ORDER BY wall_ns, position) AS nth,
    median(wall_ns) OVER alike AS median_ns, quantile_cont(wall_ns, 0.25) OVER alike AS quick_ns,
    wall_ns > 1.1 * median_ns AS is_long,
    wall_ns > 1.1 * median_ns + 4.5 * mad(wall_ns::DOUBLE) OVER alike AS is_far,
    NOT is_far AND nth > (steps + 1) // 4 AND nth <= steps - (steps + 1) // 4 AS is_middle
  FROM chosen
  WINDOW alike AS (PARTITION BY run, trace_id, pid, phase, is_typical)
),
opened AS (
  SELECT *, bool_and(is_long) OVER (alike ORDER BY position ROWS UNBOUNDED PRECEDING) AS is_slow_start,
    avg(wall_ns) FILTER (is_middle) OVER alike AS middle_ns
  FROM ranked
  WINDOW alike AS (PARTITION BY run, trace_id, pid, phase, is_typical)
),
singled AS (
  -- A slow start and the longest step, which may spill into a neighbour, do not show that anything recurs.
  SELECT *, is_slow_start OR (is_long AND abs(position
    - arg_max(position, (wall_ns, position)) FILTER (NOT is_slow_start) OVER alike) <= 1) AS may_be_single
  FROM opened
  WINDOW alike AS (PARTITION BY run, trace_id, pid, phase, is_typical)
),
spiked AS (
  -- They are a spike if they lose over three times as much as any other step.
  SELECT *, max(wall_ns) FILTER (NOT may_be_single) OVER alike AS next_longest_ns,
    may_be_single AND wall_ns - quick_ns > 3 * (next_longest_ns - quick_ns) AS is_spike
  FROM singled
  WINDOW alike AS (PARTITION BY run, trace_id, pid, phase, is_typical)
),
weighed AS (
  -- What the middle half misses. Beside a spike, the next longest step may be a single one too.
  SELECT *,
    (sum(wall_ns - middle_ns) FILTER (NOT may_be_single) OVER alike
      - if(bool_or(is_spike AND NOT is_slow_start) OVER alike, next_longest_ns - middle_ns, 0))
      / nullif(steps * middle_ns, 0) AS missed_share,
    count(*) FILTER (is_far AND NOT is_spike AND NOT is_slow_start) OVER alike AS far_steps,
    count(*) FILTER (wall_ns > 1.5 * quick_ns AND NOT may_be_single) OVER alike >= greatest(steps / 4, 2) AS many_stall,
    count(*) FILTER (1.5 * wall_ns < median_ns) OVER alike >= 3
      AND avg(wall_ns) OVER alike < 0.95 * middle_ns AS most_stall,
    coalesce(is_typical AND (missed_share > if(far_steps >= 3, 0.02, 0.05) OR many_stall OR most_stall), false)
      AS stalls_recur
  FROM spiked
  WINDOW alike AS (PARTITION BY run, trace_id, pid, phase, is_typical)
)
SELECT
  run,
  trace_id,
  pid,
  step,
  flag, -- warm_up, backlog or cut_off; NULL for an ordinary step.
  is_typical, -- Whether typical values use it: it has no flag, or every step of its phase has one.
  is_typical AND if(stalls_recur, NOT is_spike, is_middle) AS is_central, -- Whether typical values are means over it. Of a phase's typical steps, those are the middle half by wall time, without slow ones; or where stalls recur, all but a spike.
  phase,
  is_typical AND is_far AS is_slow, -- Whether it is over a tenth longer than the median, and beyond the spread of the others.
  stalls_recur -- Whether slow steps come again and again in its phase, so that typical values count them; NULL if it was pruned by a version that did not tell.
FROM weighed
