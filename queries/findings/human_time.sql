-- How would a person write this many nanoseconds?
-- With three digits, in the largest unit that it reaches, as the commands and the pages do.
CREATE MACRO human_time(ns) AS CASE
  WHEN abs(ns) < 999.5 THEN printf('%d ns', round(ns::DOUBLE)::BIGINT)
  WHEN abs(ns) < 9.995e3 THEN printf('%.2f µs', round(ns / 1e1) / 100)
  WHEN abs(ns) < 99.95e3 THEN printf('%.1f µs', round(ns / 1e2) / 10)
  WHEN abs(ns) < 999.5e3 THEN printf('%.0f µs', round(ns / 1e3))
  WHEN abs(ns) < 9.995e6 THEN printf('%.2f ms', round(ns / 1e4) / 100)
  WHEN abs(ns) < 99.95e6 THEN printf('%.1f ms', round(ns / 1e5) / 10)
  WHEN abs(ns) < 999.5e6 THEN printf('%.0f ms', round(ns / 1e6))
  WHEN abs(ns) < 9.995e9 THEN printf('%.2f s', round(ns / 1e7) / 100)
  WHEN abs(ns) < 99.95e9 THEN printf('%.1f s', round(ns / 1e8) / 10)
  ELSE printf('%,.0f s', round(ns / 1e9))
END
