-- What percentage of a whole is a part? NULL if the whole is 0.
CREATE MACRO pct(part, whole) AS 100 * part::DOUBLE / nullif(whole, 0)
