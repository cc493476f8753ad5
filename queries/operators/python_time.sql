-- How much host and GPU time stands behind each Python function or nn.Module?
-- Needs a trace with stacks (with_stack=True). Frames nest, so only self_ns adds up.
-- grain: trace_id, name
-- order: gpu_ns DESC, host_ns DESC
SELECT
  run,
  trace_id,
  name, -- The frame: a file, line and function, or a module.
  name LIKE 'nn.Module: %' AS is_module, -- Whether it is an nn.Module.
  count(*) AS calls, -- How often it was entered.
  sum(host_ns) FILTER (is_outermost)::BIGINT AS host_ns, -- Its time on the host, recursion counted once.
  sum(self_ns)::BIGINT AS self_ns, -- That less the time of its children.
  sum(gpu_ns) FILTER (is_outermost)::BIGINT AS gpu_ns, -- The sum of the durations of the GPU work launched inside it.
  sum(backward_gpu_ns) FILTER (is_outermost)::BIGINT AS backward_gpu_ns -- The GPU time of the backward pass of operators inside it.
FROM _gpu_under('python', '')
GROUP BY run, trace_id, name
