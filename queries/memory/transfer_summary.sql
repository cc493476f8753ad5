-- How much was copied, in which direction, in what sizes, and how fast?
-- grain: trace_id, kind, direction, host_memory, size
-- order: total_ns DESC
-- keywords: bandwidth, memcpy, H2D, D2H, PCIe
SELECT
  run, trace_id, kind, direction, host_memory,
  CASE WHEN bytes < 65536 THEN 'under 64 KiB' WHEN bytes < 16777216 THEN 'under 16 MiB' WHEN bytes IS NOT NULL
    THEN '16 MiB or more' END
    AS size, -- The size of one transfer. Small ones are bound by latency.
  count(*) AS calls, -- How many transfers.
  TRY_CAST(sum(bytes) AS BIGINT) AS bytes, -- Bytes in all.
  sum(duration_ns)::BIGINT AS total_ns, -- The sum of their durations.
  sum(bytes) FILTER (duration_ns IS NOT NULL) / nullif(sum(duration_ns), 0) AS gb_per_s -- Bandwidth, in 10^9 bytes/s.
FROM _transfers
GROUP BY ALL
