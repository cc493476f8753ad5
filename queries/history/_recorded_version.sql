-- Which version does a trace's metadata give under this key?
-- A key at the top comes first. Further down, a program may have added what torch.utils.collect_env found.
CREATE MACRO _recorded_version(metadata, key) AS
nullif(regexp_extract(
  coalesce(json_extract_string(metadata, key), regexp_extract(metadata::VARCHAR, '"' || key || '": ?"([^"]*)"', 1)),
  '^[0-9][0-9A-Za-z.+_-]*'), '')
