-- Which input shapes does each operator's GPU time go to, and which kernels do they run?
-- Needs a trace with shapes (record_shapes=True); without them input_dims is NULL.
-- grain: trace_id, name, input_dims, input_types
-- order: gpu_ns DESC
-- show: name, gpu_ns, calls, input_dims
WITH launched AS (
  SELECT run, trace_id, launch_id, op_event_id, op_name, input_dims, input_types, sum(duration_ns) AS gpu_ns,
    arg_max(name, (duration_ns, event_id)) AS kernel
  FROM _work_origins
  WHERE op_event_id IS NOT NULL
  GROUP BY ALL
)
SELECT
  run,
  trace_id,
  op_name AS name, -- The operator.
  input_dims, -- The shape of each input.
  count(*) AS calls, -- Calls that launched GPU work themselves.
  sum(l.gpu_ns)::BIGINT AS gpu_ns, -- The sum of the durations of that work.
  round(median(l.gpu_ns))::BIGINT AS median_gpu_ns, -- The median for one call.
  arg_max(kernel, (l.gpu_ns, op_event_id)) AS kernel_name, -- The longest kernel of the slowest call.
  input_types -- The type of each input.
FROM launched l
GROUP BY ALL
