-- Which captured launch is each kernel of a graph's replay?
-- Where launches name their kernels, a capture fits that holds the same names as often, and the n-th of a name is the
-- n-th. Otherwise one fits that has as many launches, in the order of the replay's nodes, if every matrix kernel then
-- falls on a fitting operator. Those with the most equal grids win. What the winners disagree on stays unknown.
-- grain: trace_id, event_id
-- storage: temporary
-- empty without: _captures
WITH launches AS (
  SELECT run, trace_id AS origin_trace_id, capture_id, event_id AS origin_id, e.start_ns, op_name, module, o.input_dims,
    family,
    e.args ->> 'kernel' AS name, list_product(TRY_CAST(e.args -> 'grid' AS DOUBLE[])) AS grid
  FROM (FROM _origins WHERE role = 'captured') o
  JOIN events e USING (run, trace_id, event_id)
),
captured AS (
  SELECT *, count(*) OVER capture AS nodes, count(name) OVER capture = nodes AS is_named,
    if(is_named, sum(hash(name)::HUGEINT) OVER capture, 0) AS names, if(is_named, name, '') AS node_name,
    if(is_named, row_number() OVER (PARTITION BY run, origin_trace_id, capture_id, name ORDER BY start_ns),
      row_number() OVER (capture ORDER BY start_ns)) AS nth
  FROM launches
  WINDOW capture AS (PARTITION BY run, origin_trace_id, capture_id)
),
replayed AS (
  SELECT k.run, k.trace_id, event_id, call_event_id AS launch_id, name, class, blocks, threads,
    count(*) OVER replay AS nodes, sum(hash(name)::HUGEINT) OVER replay AS names,
    row_number() OVER (replay ORDER BY graph_node_id, start_ns, event_id) AS place,
    row_number() OVER (PARTITION BY k.run, k.trace_id, call_event_id, name ORDER BY graph_node_id, start_ns,
      event_id) AS nth,
    count(graph_node_id) OVER replay = nodes OR min(stream) OVER replay = max(stream) OVER replay AS is_ordered
  FROM (FROM kernels SEMI JOIN _captures USING (run)) k
  JOIN (
    SELECT run, trace_id, gpu_event_id, call_event_id
    FROM correlations
    SEMI JOIN (SELECT run, trace_id, event_id AS call_event_id FROM runtime_calls WHERE name LIKE '%GraphLaunch%')
      USING (run, trace_id, call_event_id)
  ) l ON l.run = k.run AND l.trace_id = k.trace_id AND l.gpu_event_id = k.event_id
  WHERE class <> 'copy'
  WINDOW replay AS (PARTITION BY k.run, k.trace_id, call_event_id)
),
graphs AS (
  SELECT *, sum(hash(name, blocks, place)::HUGEINT) OVER (PARTITION BY run, trace_id, launch_id) AS graph FROM replayed
),
distinct_nodes AS (
  SELECT DISTINCT run, graph, place, name, class, blocks, threads, nodes,
    unnest([names, if(is_ordered, 0, NULL)]) AS names,
    unnest([name, '']) AS node_name, unnest([nth, place]) AS nth
  FROM graphs
),
paired AS (
  SELECT run, graph, place, origin_trace_id, capture_id, origin_id, op_name, module, input_dims, is_named,
    class IN ('matmul', 'convolution', 'attention') AS is_matrix,
    coalesce(regexp_matches(op_name, '(?i)mm|linear|matmul|conv|att|moe|triton|compiled'), false) AS fits_matrix,
    count(*) FILTER (grid IN (blocks, blocks::DOUBLE * threads)) OVER candidate AS equal_grids,
    is_named OR (bool_and(fits_matrix OR NOT is_matrix) OVER candidate
      AND bool_or(is_matrix OR n.name = op_name) OVER candidate) AS is_plausible
  FROM distinct_nodes n
  JOIN captured c USING (run, nodes, names, node_name, nth)
  WINDOW candidate AS (PARTITION BY run, graph, origin_trace_id, capture_id)
),
agreed AS (
  SELECT run, graph, place, min((origin_trace_id, capture_id, origin_id)) AS origin,
    count(DISTINCT (input_dims, true)) = 1 AS has_shapes
  FROM (FROM paired WHERE is_plausible QUALIFY equal_grids = max(equal_grids) OVER (PARTITION BY run, graph))
  GROUP BY run, graph, place
  HAVING count(DISTINCT (op_name, module)) = 1
)
SELECT
  run, trace_id, event_id,
  launch_id, -- The call that launched the graph.
  origin[1] AS origin_trace_id, -- The trace that holds the capture.
  origin[2] AS capture_id,
  origin[3] AS origin_id, -- The captured launch's row in that trace's events.
  has_shapes -- Whether all the captures that fit have the same shapes there.
FROM graphs
JOIN agreed USING (run, graph, place)
