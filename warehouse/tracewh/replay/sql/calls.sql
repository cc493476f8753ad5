-- Launches, copies and syncs, which are the core; and any other call that may hide a wait for the GPU,
-- or that asks whether the GPU is done.
WITH calls AS (
  SELECT *, class IN ('launch', 'copy', 'sync') AS is_core,
    -- HIP's header says that these wait for the device, and CUDA's that they may.
    class = 'alloc' AND regexp_matches(name, '^(cuda|cuMem|hip)(Host)?Free(Host|Array|MipmappedArray)?(_v\d+)?$')
      AS is_free,
    class = 'other' AND regexp_matches(name, '(Event|Stream)Query') AS is_query,
    is_core OR is_free OR duration_ns >= 100_000 AS is_replayed
  FROM replayed_calls
)
SELECT process, event_id, coalesce(hash(tid) >> 33, 0)::INTEGER AS thread, start_ns AS start, end_ns AS "end",
  (name_id & 2147483647)::INTEGER AS name,
  class = 'launch' AS is_launch, class = 'copy' AS is_copy, class = 'launch' AND contains(name, 'Graph') AS is_graph,
  is_blocking IS NOT NULL AS is_blocking,
  class = 'sync' AND regexp_matches(name, 'Device|Ctx|Context|Thread') AS waits_for_all,
  is_core, is_free, is_query, is_replayed,
  -- The documents allow these to synchronise: allocating, mapping and loading, and changing the device's settings.
  class IN ('alloc', 'module_load') OR regexp_matches(name, 'Unload|Reset|CtxDestroy|SetLimit|Set\w*Config') AS may_sync
FROM calls
LEFT JOIN (SELECT run, trace_id, event_id, true AS is_blocking FROM blocking_calls) USING (run, trace_id, event_id)
WHERE is_replayed OR is_query
ORDER BY process, start, "end" DESC, event_id
