-- Which collectives take a run's time, and is it waiting or transfer?
-- Sums over all ranks. gpu_time says how much of it compute hid.
-- grain: run, collective, process_group, bytes
-- order: total_ns DESC
-- start here: 10
-- keywords: bandwidth, NCCL, RCCL, allreduce, all_reduce, communication
SELECT
  run, collective, bytes,
  count(*) AS calls, -- Its kernels on all ranks.
  sum(duration_ns)::BIGINT AS total_ns, -- The sum of their durations.
  sum(wait_ns)::BIGINT AS wait_ns, -- Of the matched ones, the time spent waiting for the last rank.
  sum(transfer_ns)::BIGINT AS transfer_ns, -- Of the matched ones, the rest.
  count(*) - count(wait_ns) AS unmatched, -- Kernels that could not be matched across ranks.
  median(gb_per_s) AS gb_per_s, -- The median algorithm bandwidth, in 10^9 bytes/s.
  median(bus_gb_per_s) AS bus_gb_per_s, -- The median bus bandwidth, in 10^9 bytes/s.
  max(seen_gb_per_s) AS best_seen_gb_per_s, -- The most bytes over a kernel's whole duration: a lower bound that needs no other rank.
  process_group
FROM collectives
GROUP BY run, collective, process_group, bytes
