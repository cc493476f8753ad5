-- Which model of device_peaks is each GPU?
-- By its name, multiprocessors and memory; without a telling name, by its architecture in its place. NULL if none
-- fits, as for a part of a GPU, or if several with different peaks do.
-- grain: trace_id, device
WITH fitting AS (
  -- Once for all the GPUs of a run that are alike, as each pattern is compiled for each row.
  SELECT run, described, min(model) AS model, count(DISTINCT (gb_per_s, tflop_per_s)) AS variants
  FROM (
    SELECT *, coalesce(regexp_matches(name, '(?i)Radeon Graphics|Graphics Device|^gfx|^(AMD|NVIDIA)?$'),
      true) AS is_nameless,
      coalesce(memory_bytes / (1 << 30), TRY_CAST(regexp_extract(name, 'A100\D.*?(\d+)GB', 1) AS INTEGER)) AS gib
    FROM (SELECT DISTINCT run, name, vendor, arch, sm_count, memory_bytes,
      (name, vendor, arch, sm_count, memory_bytes) AS described FROM devices)
  ) d, _gpu_models m
  WHERE coalesce(d.sm_count = m.sm_count, true) AND coalesce(gib BETWEEN least_gib AND most_gib, true)
    AND if(is_nameless,
      coalesce(d.arch = m.arch, d.vendor = 'amd' AND m.arch LIKE 'gfx%') AND d.sm_count = m.sm_count
        AND gib IS NOT NULL,
      regexp_matches(d.name, '(?i)' || pattern))
  GROUP BY run, described
)
SELECT
  d.run, trace_id, device, name,
  coalesce(own.model, if(variants = 1, f.model, NULL)) AS model -- Its model in device_peaks.
FROM devices d
LEFT JOIN fitting f ON f.run = d.run AND described IS NOT DISTINCT FROM (name, vendor, arch, sm_count, memory_bytes)
LEFT JOIN (SELECT DISTINCT model FROM _own_peaks) own ON own.model = coalesce(d.name, d.arch)
