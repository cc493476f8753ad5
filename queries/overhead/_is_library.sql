-- Is this Python file part of Python, a framework or a kernel library, and so not the program's own?
CREATE MACRO _is_library(file) AS regexp_matches(
  regexp_replace(replace(file, '\', '/'), _installed_under(), ''), _library_path())
