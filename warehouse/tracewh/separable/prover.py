"""Go through a query's clauses, and find the first that may combine rows of different runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from tracewh.separable import syntax
from tracewh.separable.aggregates import Aggregates
from tracewh.separable.keys import (
    Keys,
    Sources,
    groups_by_all,
    groups_by_key,
    key_of,
    name_in_query,
    output_keys,
    without_hidden_keys,
)
from tracewh.separable.syntax import Node

EXPRESSION_CLAUSES = ("select_list", "where_clause", "group_expressions", "having", "qualify")
KNOWN_CLAUSES = {*EXPRESSION_CLAUSES, "type", "modifiers", "cte_map", "from_table", "group_sets", "aggregate_handling"}


class NotSeparableError(Exception):
    """The message ends the sentence "the query cannot be split by run, as ..."."""


class Relations(Protocol):
    """What must be known of the tables and views that a query reads."""

    def keys_of(self, name: str) -> Keys: ...

    def own_sql(self, name: str) -> str | None: ...


def keys_of(query: str, relations: Relations, aggregates: Aggregates) -> Keys:
    """The keys among the columns of a query that is separable, but for the order of its rows."""
    tree = one_query(query)
    take_modifier(tree, "ORDER_MODIFIER")
    return Prover(relations, aggregates).keys(tree, {})


def one_query(sql: str) -> Node:
    statements = syntax.parse(sql)
    if len(statements) != 1:
        raise NotSeparableError("it is more than one statement" if statements else "it is not a plain SELECT")
    if any(node.get("type") == "COLLATE" for node in syntax.nodes(statements)):
        raise NotSeparableError("it has a collation")
    return statements[0]


def take_modifier(query: Node, kind: str) -> Node | None:
    """Remove a query's ORDER BY or LIMIT and return it, if that is the last thing that the query does."""
    modifiers = query["modifiers"]
    return modifiers.pop() if modifiers and modifiers[-1]["type"] == kind else None


class Prover:
    """Each method raises NotSeparableError unless its part of a query is separable."""

    def __init__(self, relations: Relations, aggregates: Aggregates) -> None:
        self.relations = relations
        self.aggregates = aggregates

    def keys(self, query: Node, named: Mapping[str, Keys]) -> Keys:
        """The keys among a query's columns. `named` holds those of the WITH queries around it."""
        named = dict(named)
        for cte in query["cte_map"]["map"]:
            keys = self.keys(cte["value"]["query_node"], named)
            named[cte["key"].lower()] = {} if cte["value"]["aliases"] else keys
        modifiers = {modifier["type"] for modifier in query["modifiers"]} - {"DISTINCT_MODIFIER"}
        if modifiers == {"ORDER_MODIFIER"}:
            raise NotSeparableError("an ORDER BY inside it sorts rows of all runs")
        if modifiers:
            raise NotSeparableError("a LIMIT inside it counts rows of all runs")
        if query["type"] == "SELECT_NODE":
            return self._select(query, named)
        if query["type"] != "SET_OPERATION_NODE":
            raise NotSeparableError("it is recursive, or is not a plain SELECT")
        operation = query["setop_type"].removesuffix("_BY_NAME")
        if operation != "UNION" or not query["setop_all"] or query["modifiers"]:
            raise NotSeparableError(f"it has a {operation} that may combine runs")
        for part in query["children"]:
            self.keys(part, named)
        return {}

    def _select(self, select: Node, named: Mapping[str, Keys]) -> Keys:
        if odd := {clause for clause, value in select.items() if value} - KNOWN_CLAUSES:
            raise NotSeparableError(f"its {min(odd).upper()} clause may combine runs")
        sources = self._sources(select["from_table"], named)
        keys = output_keys(select, sources)
        expressions = [select[clause] for clause in EXPRESSION_CLAUSES]
        self._check_expressions(expressions, without_hidden_keys(select, sources))
        is_grouped = select["group_sets"] or select["having"] or groups_by_all(select)
        if (is_grouped or self._has_aggregate(expressions)) and not groups_by_key(select, sources, keys):
            raise NotSeparableError("it aggregates without grouping by run")
        if any(distinct["distinct_on_targets"] or not keys for distinct in select["modifiers"]):
            raise NotSeparableError("its DISTINCT looks at rows of several runs")
        return keys

    def _sources(self, table: Node, named: Mapping[str, Keys]) -> Sources:
        if table["type"] == "EMPTY":
            raise NotSeparableError("it reads no table")
        if table["type"] == "PIVOT" or table["sample"]:
            raise NotSeparableError("it pivots or samples a table")
        if table["type"] == "JOIN":
            self._check_expressions(table["condition"], [])
            return _joined(table, self._sources(table["left"], named), self._sources(table["right"], named))
        keys = self.keys(table["subquery"]["node"], named) if table["type"] == "SUBQUERY" else self._table(table, named)
        return [(name_in_query(table), {} if table["column_name_alias"] else keys)]

    def _table(self, table: Node, named: Mapping[str, Keys]) -> Keys:
        if table["type"] != "BASE_TABLE":
            raise NotSeparableError("the rows of a table function or a list do not each follow from one run")
        name = ".".join(table["qualified_name"]["path"]).lower()
        if name in named:
            return named[name]
        if keys := self.relations.keys_of(name):
            return keys
        if sql := self.relations.own_sql(name):
            return self.keys(one_query(sql), {})
        raise NotSeparableError(f"the rows of {name[:60]} do not each follow from one run")

    def _check_expressions(self, expressions: Any, sources: Sources) -> None:
        nodes = list(syntax.nodes(expressions))
        if any(node.get("class") == "SUBQUERY" for node in nodes):
            raise NotSeparableError("it has a subquery in an expression")
        for node in nodes:
            if node.get("function_name", "").lower() in self.aggregates.of_any_rows:
                raise NotSeparableError(f"the macro {node['function_name']} holds a subquery or a window")
            if node.get("class") == "WINDOW" and not any(key_of(part, sources) for part in node["partitions"]):
                raise NotSeparableError("a window is not partitioned by run")

    def _has_aggregate(self, expressions: Any) -> bool:
        calls = (node["function_name"] for node in syntax.nodes(expressions) if node.get("class") == "FUNCTION")
        return any(name.lower() in self.aggregates.of_group for name in calls)


def _joined(join: Node, left: Sources, right: Sources) -> Sources:
    using = [{"type": "COLUMN_REF", "column_names": [name]} for name in join["using_columns"]]
    if join["ref_type"] == "ASOF":  # its last column need not be equal
        using = using[:-1]
    equal = [(column, column) for column in using]
    for term in syntax.terms(join["condition"]):
        if term["type"] == "COMPARE_EQUAL":
            equal += [(term["left"], term["right"]), (term["right"], term["left"])]
    is_plain = join["ref_type"] in ("REGULAR", "ASOF") and join["join_type"] in ("INNER", "LEFT", "SEMI", "ANTI")
    if (
        not is_plain
        or join["alias"]
        or not any(key_of(a, left) and key_of(a, left) == key_of(b, right) for a, b in equal)
    ):
        raise NotSeparableError("a join is not an inner or left join on run")
    # Where a left join finds nothing, the keys of its right side are NULL for all runs alike.
    return left + [(name, keys if join["join_type"] == "INNER" else {}) for name, keys in right]
