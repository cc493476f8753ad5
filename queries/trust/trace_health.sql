-- Can each trace be trusted? What is missing from it, and what was repaired?
-- diagnostics has the messages.
-- grain: trace_id
WITH work AS (
  SELECT w.run, w.trace_id, count(*) FILTER (kind = 'kernel') AS kernels,
    count(*) FILTER (kind = 'kernel' AND c.gpu_event_id IS NULL AND w.op_event_id IS NULL) AS unlinked,
    count(*) FILTER (w.start_ns < c.call_start_ns) AS early, sum(if(kind = 'graph', duration_ns, 0)) AS graph_ns,
      sum(duration_ns) AS all_ns
  FROM gpu_work w
  LEFT JOIN _gpu_launches c ON c.run = w.run AND c.trace_id = w.trace_id AND c.gpu_event_id = w.event_id
  GROUP BY w.run, w.trace_id
),
stepped AS (
  SELECT run, trace_id, count(DISTINCT step) AS steps, count(DISTINCT step) FILTER (flag IS NOT NULL) AS flagged
  FROM _step_flags
  GROUP BY run, trace_id
),
expected AS (
  SELECT run, count(DISTINCT rank) AS ranks FROM processes GROUP BY run
),
run_steps AS (
  SELECT run, count(DISTINCT step) AS steps FROM steps WHERE rank IS NOT NULL GROUP BY run
),
noted AS (
  SELECT run, trace_id, sum(if(severity = 'repair', count, 0)) AS repairs,
    sum(if(severity = 'loss', count, 0)) AS losses,
    list(code ORDER BY code) FILTER (severity <> 'info') AS codes
  FROM diagnostics
  GROUP BY run, trace_id
)
SELECT
  t.run,
  t.trace_id,
  t.rank,
  t.partial,
  w.kernels, -- Kernels on its timeline.
  w.unlinked AS unlinked_kernels, -- Those whose launch is not known, and which so have no operator or step.
  w.early AS early_gpu_events, -- GPU work that starts before its launch call does: the clocks of host and GPU disagree.
  coalesce(s.steps, 0) AS steps, -- Its steps.
  coalesce(s.flagged, 0) AS flagged_steps, -- Those flagged as warm-up, backlog or cut off.
  if(t.rank IS NULL, NULL, r.steps - coalesce(s.steps, 0)) AS missing_steps, -- Steps that other ranks of the run have and it lacks.
  if(t.world_size IS NULL, NULL, greatest(t.world_size - greatest(e.ranks, 1), 0)) AS missing_ranks, -- Ranks of the job that the run lacks.
  w.graph_ns::BIGINT AS hidden_graph_ns, -- Time in graphs that were recorded without their kernels.
  pct(w.graph_ns, w.all_ns) AS hidden_graph_pct, -- That as a share of all GPU work.
  coalesce(n.repairs, 0)::BIGINT AS repairs, -- Faults in the file that were repaired.
  coalesce(n.losses, 0)::BIGINT AS losses, -- Things that were dropped or cut off.
  n.codes AS warnings, -- The codes of its diagnostics, but for mere information.
  t.format,
  t.source
FROM traces t
LEFT JOIN work w ON w.run = t.run AND w.trace_id = t.trace_id
LEFT JOIN stepped s ON s.run = t.run AND s.trace_id = t.trace_id
LEFT JOIN noted n ON n.run = t.run AND n.trace_id = t.trace_id
LEFT JOIN expected e ON e.run = t.run
LEFT JOIN run_steps r ON r.run = t.run
