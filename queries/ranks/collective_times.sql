-- How long does a collective of a size take on so many GPUs of a model?
-- From collectives that were matched on all their ranks, without the waiting, and from the output of nccl-tests.
-- whatif --ranks learns from these rows.
-- grain: run, model, collective, ranks, nodes, bytes, source
-- order: model, collective, ranks, bytes
-- storage: summary
-- empty without: collectives
-- empty without: measurements
WITH hardware AS (
  SELECT run, trace_id, min(coalesce(model, name)) AS model FROM device_models
  GROUP BY run, trace_id HAVING count(DISTINCT coalesce(model, name)) = 1
),
jobs AS (
  SELECT run, max(world_size) AS world_size, nullif(count(DISTINCT host), 0) AS hosts
  FROM traces LEFT JOIN processes USING (run, trace_id)
  GROUP BY run
),
timed AS (
  SELECT run, trace_id, collective, matched_ranks AS ranks, if(hosts = 1 OR ranks = world_size, hosts, NULL) AS nodes,
    bytes, transfer_ns AS time_ns, 'trace' AS source
  FROM collectives JOIN jobs USING (run)
  WHERE matched_ranks = coalesce(group_size, world_size)
  UNION ALL
  SELECT run, trace_id, metadata ->> 'collective', TRY_CAST(metadata ->> 'ranks' AS BIGINT),
    TRY_CAST(metadata ->> 'nodes' AS BIGINT), TRY_CAST(regexp_extract(metric, '(\d+)_bytes$', 1) AS BIGINT),
    value * 1000, 'nccl-tests'
  FROM measurements JOIN traces USING (run, trace_id)
  WHERE format = 'nccl_tests' AND ok IS NOT false
)
SELECT
  run,
  model, -- The GPU's model in device_peaks, or else its name.
  _collective_algorithm(collective) AS collective, -- all_reduce, all_gather, reduce_scatter, all_to_all, broadcast or reduce.
  ranks, -- How many ranks took part.
  nodes, -- On how many machines; NULL if that was not recorded.
  bytes, -- The larger of its input and output.
  median(time_ns)::DOUBLE AS time_ns, -- The median time of its transfer.
  source -- trace or nccl-tests.
FROM timed JOIN hardware USING (run, trace_id)
WHERE _collective_algorithm(collective) IS NOT NULL AND ranks > 1 AND bytes > 0 AND time_ns > 0
GROUP BY ALL
