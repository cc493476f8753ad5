"""A query as the tree that DuckDB's own parser makes of it, so that an analysis reads it as DuckDB will.

To see one, run `SELECT json_serialize_sql('FROM kernels')`.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import duckdb
import msgspec

Node = dict[str, Any]


def parse(sql: str) -> list[Node]:
    """A tree for each statement. There are none unless all are plain SELECTs, which EXPLAIN and some PIVOTs are not."""
    try:
        parsed = msgspec.json.decode(_call("json_serialize_sql", sql))
    except RecursionError:  # an expression of many hundreds of terms
        return []
    return [statement["node"] for statement in parsed.get("statements", [])]


def text_of(query: Node) -> str:
    return _call(
        "json_deserialize_sql", msgspec.json.encode({"error": False, "statements": [{"node": query}]}).decode()
    )


def nodes(tree: Any) -> Iterator[Node]:
    """Every node of a tree, or of a list of trees."""
    pending = [tree]
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            yield part
            pending += part.values()
        elif isinstance(part, list):
            pending += part


def string_literal(expression: Node) -> str | None:
    """The value of a text literal. None for any other expression."""
    literal = expression.get("literal") or {}
    return str(literal["text"]) if literal.get("kind") == "STRING" else None


def are_same(one: Node, other: Node) -> bool:
    """Whether two trees differ in nothing but their own aliases, and where in the text they were written."""
    return _without_locations(one | {"alias": ""}) == _without_locations(other | {"alias": ""})


def terms(condition: Node | None) -> list[Node]:
    """The parts of a condition that must all be true."""
    if condition is None:
        return []
    return condition["children"] if condition["type"] == "CONJUNCTION_AND" else [condition]


def whole_number(node: Node) -> int | None:
    """The value of an integer literal."""
    text = node["literal"]["text"] if node.get("literal", {}).get("kind") == "INTEGER" else ""
    return int(text) if text.isdecimal() else None


def column_names(node: Node) -> list[str]:
    """["k", "run"] for `k.run`, and nothing for an expression that is not a column."""
    return [name.lower() for name in node["column_names"]] if node["type"] == "COLUMN_REF" else []


def is_plain_star(node: Node) -> bool:
    """`*` or `k.*` with no EXCLUDE, REPLACE, RENAME or pattern. ORDER BY ALL is one too."""
    changes = ("exclude_list", "qualified_exclude_list", "replace_list", "rename_list", "expr")
    return node["type"] == "STAR" and not any(node[change] for change in changes)


def _without_locations(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _without_locations(part) for key, part in tree.items() if not key.startswith("query_location")}
    return [_without_locations(part) for part in tree] if isinstance(tree, list) else tree


@functools.lru_cache(maxsize=8)
def _call(function: str, argument: str) -> str:
    quoted = argument.replace("'", "''")  # a parameter would make DuckDB import pandas, which is slow
    with duckdb.connect(config={"threads": 1, "async_threads": 1, "autoinstall_known_extensions": False}) as parser:
        ((result,),) = parser.execute(f"SELECT {function}('{quoted}')").fetchall()
    return result
