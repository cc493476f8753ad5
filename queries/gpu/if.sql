-- Which of two values does a condition choose?
-- The same as DuckDB's own. A view stored by DuckDB 2 calls it by name, and older shells have no function of that name.
CREATE MACRO if(condition, when_true, when_false) AS CASE WHEN condition THEN when_true ELSE when_false END
