-- What is the next multiple of a granule, from a number on?
CREATE MACRO _round_up(number, granule) AS (number + granule - 1) // granule * granule
