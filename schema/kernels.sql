-- One execution of a kernel.
-- grain: trace_id, event_id
-- storage: trace
-- show: short_name, duration_ns, class, step, op_name, device, stream
CREATE TABLE kernels (
  run VARCHAR, -- The run that the trace belongs to.
  trace_id VARCHAR, -- The trace, identified by its content.
  event_id BIGINT, -- Its row in events; replayed kernels have none there and are numbered in launch order.
  basis VARCHAR, -- timeline, or replay if it ran alone for counter collection.
  name VARCHAR, -- The kernel's full name. Generated kernels can share one.
  name_id BIGINT, -- Hash of the name, equal in every run; see strings.
  short_name VARCHAR, -- The name without return type, namespaces, template arguments and parameters.
  class VARCHAR, -- matmul, attention, convolution, normalization, elementwise, reduction, communication, copy or other.
  pid VARCHAR, -- The process that owns the work.
  rank INTEGER, -- That process's rank in a distributed job.
  device INTEGER, -- The GPU; see devices.
  stream BIGINT, -- The stream or queue on that GPU.
  start_ns BIGINT, -- Start on the trace's own clock; NULL for a replay.
  end_ns BIGINT AS (start_ns + duration_ns), -- End on the trace's own clock.
  duration_ns BIGINT, -- How long it ran.
  mean_of INTEGER, -- Where a summary printed only the mean of several launches, how many; its duration and metrics are that mean.
  grid_x BIGINT, -- Blocks along x, for every vendor.
  grid_y BIGINT, -- Blocks along y.
  grid_z BIGINT, -- Blocks along z.
  block_x INTEGER, -- Threads of a block along x.
  block_y INTEGER, -- Threads of a block along y.
  block_z INTEGER, -- Threads of a block along z.
  blocks BIGINT, -- Blocks in the grid; known also where only a flattened size is recorded.
  threads INTEGER, -- Threads in a block; known also where only a flattened size is recorded.
  registers INTEGER, -- Registers per thread; vector registers on AMD.
  accum_registers INTEGER, -- Accumulation registers per thread, on AMD.
  scalar_registers INTEGER, -- Scalar registers per wave, on AMD.
  wave_size INTEGER, -- Threads per wave, where it is recorded per kernel.
  shared_bytes BIGINT, -- Static and dynamic shared memory (LDS) of a block.
  reported_occupancy_pct DOUBLE, -- The profiler's own occupancy figure.
  graph_node_id BIGINT, -- The graph node that it is an execution of.
  op_name VARCHAR, -- The innermost operator around its launch; an annotation in traces without operators. For a kernel that a graph replays, operator_summary and top_kernels take the operator from the graph's capture, and this column does not.
  step BIGINT, -- The step in which it was launched, however much later it ran.
  op_event_id BIGINT, -- That operator's row in events. Work without a recorded launch has one if it carries the operator's id.
  time_fault VARCHAR, -- overrun or before_launch if its recorded times cannot be true; graph_capture if its process only captures graphs. They are then left out of all figures.
  readable_name VARCHAR, -- The name, demangled if it is a C++ symbol.
  sm_count INTEGER, -- The multiprocessors that its context has, where those are fewer than the device's.
  collective VARCHAR, -- For communication, what it does, as recorded on it or on a range around its launch.
  collective_bytes BIGINT, -- The larger of that collective's input and output.
  process_group VARCHAR, -- The group of ranks that it runs in.
  group_size INTEGER, -- How many ranks that group has.
  peer_rank INTEGER -- The other end of a send or receive.
);
