-- Where is the warehouse's folder? Escaped for use in a glob.
CREATE MACRO tracewh_root() AS regexp_replace(
  -- A shell's temporary folder stands beside its database file, wherever that has been moved. DuckDB takes what
  -- follows a ? for a URL's query, and puts its suffix .tmp before that.
  coalesce(
    getvariable('tracewh_root'),
    nullif(parse_dirpath(regexp_replace(current_setting('temp_directory'), '^([^?]*)\.tmp\?', '\1?')), ''),
    '.'),
  '([\[*?])', '[\1]', 'g')
