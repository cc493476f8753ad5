"""Split a query into what each worker runs, and what is left for the gathered rows."""

from __future__ import annotations

from dataclasses import dataclass

from tracewh.catalog import Catalog
from tracewh.separable import syntax
from tracewh.separable.aggregates import Aggregates
from tracewh.separable.prover import NotSeparableError, Prover, one_query, take_modifier
from tracewh.separable.syntax import Node

DIRECTIONS = {"ORDER_DEFAULT": "", "ASCENDING": " ASC", "DESCENDING": " DESC"}
PLACES_OF_NULL = {"ORDER_DEFAULT": "", "NULLS FIRST": " NULLS FIRST", "NULLS LAST": " NULLS LAST"}


@dataclass(frozen=True)
class Plan:
    part: str
    """What each worker runs."""
    ending: str
    """The ORDER BY and LIMIT for the gathered rows."""


def plan(query: str, columns: list[str], catalog: Catalog, aggregates: Aggregates) -> Plan:
    """`columns` are those of its result."""
    tree = one_query(query)
    limit = take_modifier(tree, "LIMIT_MODIFIER")
    order = take_modifier(tree, "ORDER_MODIFIER")
    Prover(catalog, aggregates).keys(tree, {})
    ending = f"{_order_by(order, tree, columns) if order else ''} {_limit(limit) if limit else ''}".strip()
    if not limit or not limit["offset"]:  # the user's own text is safest, and no part needs more rows than the limit
        return Plan(query, ending)
    part = syntax.text_of(tree)
    if not syntax.are_same(one_query(part), tree):
        raise NotSeparableError("DuckDB cannot write it again without its OFFSET")
    return Plan(part, ending)


def _limit(modifier: Node) -> str:
    counts = {word: syntax.whole_number(modifier[word]) for word in ("limit", "offset") if modifier[word]}
    if None in counts.values() or modifier["limit_type"] != "ROW_COUNT":
        raise NotSeparableError("its LIMIT or OFFSET is not a plain number of rows")
    return " ".join(f"{word.upper()} {count}" for word, count in counts.items())


def _order_by(modifier: Node, query: Node, columns: list[str]) -> str:
    return "ORDER BY " + ", ".join(
        f"{_position(key['expression'], query, columns)}{DIRECTIONS[key['type']]}{PLACES_OF_NULL[key['null_order']]}"
        for key in modifier["orders"]
    )


def _position(sorted_by: Node, query: Node, columns: list[str]) -> int | str:
    """Which column of the result it is, counted from 1, or ALL."""
    if syntax.is_plain_star(sorted_by) and not sorted_by["relation_name"]:
        return "ALL"
    if position := syntax.whole_number(sorted_by):
        return position
    namesakes = [n for n, column in enumerate(columns, 1) if syntax.column_names(sorted_by) == [column.lower()]]
    if len(namesakes) == 1:
        return namesakes[0]
    items = query.get("select_list", [])
    if not namesakes and len(items) == len(columns):
        for position, item in enumerate(items, 1):
            if syntax.are_same(item, sorted_by):
                return position
    raise NotSeparableError("it is sorted by something that is not plainly one of its columns")
