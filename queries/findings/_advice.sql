-- Which advice takes the place of that in finding_kinds, for a program with some trait? The first that fits does.
-- grain: precedence
SELECT
  precedence, -- The lower number wins.
  finding,
  trait, -- See _programs.
  advice
FROM (VALUES
  (1, 'launch_bound', 'graphs', 'Cut the host''s work between launches: move more of the step into the graphs that it already has, or use a larger batch. See graph_launches and idle_gaps.'),
  (2, 'launch_bound', 'no torch', 'Launch fewer kernels: capture the launches in a CUDA or HIP graph, fuse small kernels, or give each more work. See launch_savings and short_kernels.'),
  (3, 'kernel_gaps', 'graphs', 'The kernels were launched in time, but the gaps between them add up. Fuse short kernels. See short_kernels and kernel_sequences.'),
  (4, 'slow_host', 'stacks', 'Make that function faster, or move it off the launching thread. See python_time and idle_gaps.'),
  (5, 'slow_host', 'no torch', 'Look at host_activity in idle_gaps, and move that work off the launching thread. If it shows nothing, name the host''s work with ranges.'),
  (6, 'slow_steps', 'inference', 'A few steps take far longer than a typical one. Find them in step_summary, and their causes in time_ledger.'),
  (7, 'input_bound', 'no torch', 'Load data ahead of time: prepare the next input on other threads while the GPU works, or make its preprocessing cheaper.'),
  (8, 'one_off_cost', 'warm-up', 'The program warms up already, so this is only its start-up. If that matters, keep the compile cache between jobs. Otherwise, begin the capture after the start-up.'),
  (9, 'allocation', 'no torch', 'Allocate once and reuse the buffers, or keep them in a pool: the stream-ordered allocator keeps memory only with a high release threshold.'),
  (10, 'blocking_sync', 'no torch', 'Wait for the GPU less often: launch ahead, copy asynchronously, and order streams with events. See blocking_syncs.'),
  (11, 'pageable_copy', 'no torch', 'Pin the host memory (cudaMallocHost, hipHostMalloc) and copy asynchronously, or keep the data on the GPU. See transfer_summary.'),
  (12, 'device_copy', 'no torch', 'Copy and fill less within the GPU: swap pointers, and write results in place. See transfer_summary.'),
  (13, 'exposed_communication', 'inference', 'Overlap collectives with compute, send less, or spread the work over fewer GPUs. Check the bandwidth in collective_summary.'),
  (14, 'no_tensor_cores', 'no torch', 'Let these run on tensor cores: use 16-bit types, or from Ampere on, allow TF32. Check the accuracy. See kernel_losses.'),
  (15, 'unfused_chain', 'no torch', 'These kernels each read and write whole arrays. Fuse them, so that the data is read once. See kernel_losses and kernel_sequences.'),
  (16, 'below_roof', 'no torch', 'Try another layout, library or batch for these shapes, or profile the kernel with counters. See roofline.'),
  (17, 'precision', 'no torch', 'Multiply these matrices in bfloat16 or float16, and sum in fp32. Check the accuracy.'),
  (18, 'precision', 'inference', 'Run the model in bfloat16 or float16: cast its weights, or use torch.autocast. Check the accuracy.'),
  (19, 'profiler_overhead', 'warm-up', 'This cost goes away without the profiler. Record fewer steps, and no stacks or shapes.'),
  (20, 'profiler_overhead', 'no torch', 'This cost goes away without the profiler. Record less, and begin the capture after the start.'),
  (21, 'top_kernel', 'counters', 'If it is near its peak, only less work or fewer bytes help. Otherwise, give it more blocks or more work, and see what it waits for in kernel_stalls and kernel_lines.')
) AS variants(precedence, finding, trait, advice)
