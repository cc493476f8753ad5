-- With which driver, libraries and clocks did each run run?
-- Only what its profiles record; the rest is NULL. Where its traces disagree, a column lists all their versions.
-- grain: run
-- order: run
-- storage: summary
-- pending: NULL AS driver
WITH recorded AS (
  SELECT run,
    coalesce(_recorded_version(metadata, 'driver_version'), _recorded_version(metadata, 'nvidia_driver_version')) AS driver,
    nullif(TRY_CAST(metadata ->> 'cuda_driver_version' AS BIGINT), 0) AS cuda_driver_number,
    nullif(TRY_CAST(metadata ->> 'cuda_runtime_version' AS BIGINT), 0) AS cuda_number,
    nullif(TRY_CAST(metadata ->> 'hip_runtime_version' AS BIGINT), 0) AS hip_number,
    -- CUDA writes 12.4 as 12040, and HIP writes 6.3.42131 as 60342131.
    (cuda_driver_number // 1000) || '.' || (cuda_driver_number % 1000 // 10) AS cuda_driver,
    coalesce((cuda_number // 1000) || '.' || (cuda_number % 1000 // 10),
      _recorded_version(metadata, 'cuda_compiled_version')) AS cuda,
    coalesce((hip_number // 10_000_000) || '.' || (hip_number // 100_000 % 100) || '.' || (hip_number % 100_000),
      nullif(_recorded_version(metadata, 'hip_runtime_version'), '0')) AS rocm,
    _recorded_version(metadata, 'nccl_version') AS nccl,
    nullif(concat_ws(', ',
      'PyTorch ' || _recorded_version(metadata, 'torch_version'),
      'JAX ' || _recorded_version(metadata, 'jax_version'),
      'vLLM ' || _recorded_version(metadata, 'vllm_version')), '') AS framework,
    coalesce(
      'Nsight Systems ' || _recorded_version(metadata, 'nsys_version'),
      'CUPTI ' || _recorded_version(metadata, 'cupti_version'),
      'roctracer ' || _recorded_version(metadata, 'roctracer_version')) AS profiler
  FROM traces
),
listed AS (
  SELECT run, string_agg(DISTINCT driver, ' and ' ORDER BY driver) AS driver,
    string_agg(DISTINCT cuda_driver, ' and ' ORDER BY cuda_driver) AS cuda_driver,
    string_agg(DISTINCT cuda, ' and ' ORDER BY cuda) AS cuda,
    string_agg(DISTINCT rocm, ' and ' ORDER BY rocm) AS rocm,
    string_agg(DISTINCT nccl, ' and ' ORDER BY nccl) AS nccl,
    string_agg(DISTINCT framework, ' and ' ORDER BY framework) AS framework,
    string_agg(DISTINCT profiler, ' and ' ORDER BY profiler) AS profiler
  FROM recorded
  GROUP BY run
),
sampled AS (
  SELECT run, avg(sm_clock_hz) AS sampled_hz FROM _sampled_clocks GROUP BY run
),
replayed AS (
  SELECT run, median(value) FILTER (metric = 'sm_clock_hz') AS replayed_hz,
    median(value) FILTER (metric = 'dram_clock_hz') AS memory_clock_hz
  FROM _counter_means
  GROUP BY run
)
SELECT
  run,
  driver, -- The version of NVIDIA's driver.
  cuda_driver, -- The newest CUDA that the driver supports. PyTorch's profiler records this, and not the driver's version.
  cuda, -- The CUDA runtime that the program used.
  rocm, -- The HIP runtime, whose first two numbers are those of ROCm.
  nccl, -- NCCL, or RCCL on AMD.
  framework, -- PyTorch, JAX or vLLM, each with its version.
  profiler, -- The tracer, with its version.
  coalesce(sampled_hz, replayed_hz) AS sm_clock_hz, -- The measured clock of the multiprocessors: sampled, or else that of replayed kernels.
  memory_clock_hz -- The measured clock of the GPU's memory, in replayed kernels.
FROM listed
LEFT JOIN sampled USING (run)
LEFT JOIN replayed USING (run)
