-- How much GPU time stands behind each annotation (record_function, NVTX or ROCTx range)?
-- An annotation is projected onto the GPU through the work launched inside it. Nested annotations overlap.
-- grain: trace_id, name
-- order: gpu_ns DESC
SELECT
  run,
  trace_id,
  name, -- The annotation, without sequence numbers.
  count(*) AS calls, -- How often it was entered.
  sum(host_ns) FILTER (is_outermost)::BIGINT AS host_ns, -- Its time on the host.
  sum(gpu_events) FILTER (is_outermost)::BIGINT AS gpu_events, -- Kernels, transfers and graph runs launched inside it.
  sum(gpu_ns) FILTER (is_outermost)::BIGINT AS gpu_ns, -- The sum of their durations.
  sum(gpu_end_ns - gpu_start_ns) FILTER (is_outermost)::BIGINT AS gpu_span_ns, -- From their first start to their last end, summed over calls.
  sum(backward_gpu_ns) FILTER (is_outermost)::BIGINT AS backward_gpu_ns -- The GPU time of the backward pass of operators inside it.
FROM _gpu_under('annotation', '')
GROUP BY ALL
