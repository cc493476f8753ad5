-- How would a person write this many nanoseconds?
CREATE MACRO human_time(ns) AS CASE
  WHEN abs(ns) >= 999.5e6 THEN printf('%.2f s', ns / 1e9)
  WHEN abs(ns) >= 999.5e3 THEN printf('%.3g ms', ns / 1e6)
  WHEN abs(ns) >= 999.5 THEN printf('%.3g µs', ns / 1e3)
  ELSE printf('%.0f ns', ns::DOUBLE)
END
