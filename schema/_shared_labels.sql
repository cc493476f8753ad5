-- Which labels are in every one of a list of maps?
CREATE MACRO _shared_labels(maps) AS map_from_entries(list_sort(list_reduce(
  list_transform(maps, lambda one: map_entries(one)),
  lambda shared, own: list_filter(shared, lambda label: list_contains(own, label))
)))
