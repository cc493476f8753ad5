-- How often in a row did the second kind of work run, each time? For the _turns 00010111, that is [1, 3].
CREATE MACRO _stretches(turns) AS list_transform(regexp_extract_all(turns, '1+'), lambda stretch: length(stretch))
