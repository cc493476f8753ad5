-- In what order did two kinds of work run? For 00010111, the first ran three times, then the second, and so on.
-- The arguments list their runs' places in the history.
CREATE MACRO _turns(old_places, new_places) AS array_to_string(list_transform(
  list_sort(list_concat(list_transform(old_places, lambda p: 2 * p), list_transform(new_places, lambda p: 2 * p + 1))),
  lambda p: p % 2), '')
