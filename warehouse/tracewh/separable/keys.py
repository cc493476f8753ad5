"""Follow the keys through one SELECT: from its tables to its expressions, its groups and its columns."""

from __future__ import annotations

from collections.abc import Mapping

from tracewh.separable import syntax
from tracewh.separable.syntax import Node

Keys = dict[str, str]
"""For each column that is a key, which of the two it is."""
Sources = list[tuple[str, Keys]]
"""The tables of a FROM clause, each with the name that it has there."""


def name_in_query(table: Node) -> str:
    return (table["alias"] or table.get("table_name", "")).lower()


def key_of(expression: Node, sources: Sources) -> str | None:
    """Which key it is, if it is a plain column that is one."""
    if not (names := syntax.column_names(expression)):
        return None
    *table, column = names
    return next((keys[column] for name, keys in sources if column in keys and table in ([], [name])), None)


def output_keys(select: Node, sources: Sources) -> Keys:
    """Of two columns with one name, a query around this one sees the first."""
    columns: dict[str, str | None] = {}
    for item in select["select_list"]:
        if syntax.is_plain_star(item) and not item["alias"]:
            wanted = item["relation_name"].lower()
            return _only_keys(next((keys for name, keys in sources if wanted in ("", name)), {}) | columns)
        if _may_be_several_columns(item):
            break  # their names are not known, and one could be that of a later key
        name = item["alias"].lower() or "".join(syntax.column_names(item)[-1:])
        columns.setdefault(name, key_of(item, sources))
    return _only_keys(columns)


def _only_keys(columns: Mapping[str, str | None]) -> Keys:
    return {name: key for name, key in columns.items() if key}


def _may_be_several_columns(item: Node) -> bool:
    return any(
        node.get("class") == "STAR" or node.get("function_name", "").lower() in ("unnest", "unlist")
        for node in syntax.nodes(item)
    )


def without_hidden_keys(select: Node, sources: Sources) -> Sources:
    """After `SELECT name AS run`, the word `run` may mean the alias."""
    hidden = {item["alias"].lower() for item in select["select_list"] if not key_of(item, sources)}
    return [(name, {column: keys[column] for column in keys.keys() - hidden}) for name, keys in sources]


def groups_by_all(select: Node) -> bool:
    return select["aggregate_handling"] == "FORCE_AGGREGATES"


def groups_by_key(select: Node, sources: Sources, keys: Keys) -> bool:
    if groups_by_all(select):
        return bool(keys)
    if len(select["group_sets"]) != 1:  # none, or those of a ROLLUP or CUBE
        return False
    for expression in select["group_expressions"]:
        if position := syntax.whole_number(expression):
            items = select["select_list"][:position]
            if len(items) == position and not any(map(_may_be_several_columns, items)) and key_of(items[-1], sources):
                return True
        elif key_of(expression, sources):
            return True
    return False
