-- Which words do two names of runs share, without their dates and numbers? bert-01 and bert-02 give bert.
CREATE MACRO _common_words(one, other) AS trim(array_to_string(
  list_transform(regexp_extract_all(one, '[-_/.: ]*[^-_/.: ]+'), lambda word, place: CASE
    WHEN regexp_full_match(word, '[-_/.: ]*\d[\dTZ]*') THEN ''
    WHEN word = regexp_extract_all(other, '[-_/.: ]*[^-_/.: ]+')[place] THEN word
    WHEN rtrim(word, '0123456789') = rtrim(regexp_extract_all(other, '[-_/.: ]*[^-_/.: ]+')[place], '0123456789')
      THEN regexp_extract(word, '^(.*\pL{2})\d*$', 1)
    ELSE ''
  END), ''), '-_/.: ')
