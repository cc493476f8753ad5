-- What is a short number for a text, which every version of DuckDB agrees on?
CREATE MACRO _digest(text) AS (md5_number_lower(text) >> 12)::BIGINT
