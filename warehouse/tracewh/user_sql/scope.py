"""Which relations and runs a user's query reads, so that only their files are looked for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from tracewh.catalog import Catalog
from tracewh.catalog.model import OWN_TOPIC, UNCACHED_SUFFIX
from tracewh.catalog.storage_sql import literal
from tracewh.sessions.reading import Scope
from tracewh.store.connection import plain

Node = dict[str, Any]


def scope_of(query: str, params: Any, catalog: Catalog) -> Scope:
    """It errs on the wide side. A relation that it misses is still found, as a shell would find it."""
    text = query.lower()
    words = set(re.findall(r"\w+", text))
    afresh = {word.removesuffix(UNCACHED_SUFFIX) for word in words if word.endswith(UNCACHED_SUFFIX)}
    named = {name for name in catalog.relations if name in words or (not name.isidentifier() and name in text)}
    relations = [relation.name for relation in catalog.under({*named, *afresh}, afresh)]
    may_name_runs = "run" in words and ("'" in query or params)
    return Scope(_runs(query, params, catalog) if may_name_runs else None, relations, must_exist=False)


def _runs(query: str, params: Any, catalog: Catalog) -> list[str] | None:
    """Its runs, if each table that it reads is a view of single runs, under a WHERE that names them."""
    with plain() as parser:
        ((text,),) = parser.execute(f"SELECT json_serialize_sql({literal(query)})").fetchall()
    nodes = list(_nodes(msgspec.json.decode(text)))
    tables = [node for node in nodes if node.get("type") in ("BASE_TABLE", "TABLE_FUNCTION", "SHOW_REF")]
    macros = (catalog.relations.get(str(node["function_name"]).lower()) for node in nodes if "function_name" in node)
    narrowed = [runs for node in nodes if (runs := _runs_of_select(node, params, catalog)) is not None]
    has_own_names = any(node.get("map") for node in nodes)  # a WITH query may take a view's name
    if not tables or len(narrowed) < len(tables) or has_own_names or any(m and m.topic == OWN_TOPIC for m in macros):
        return None
    return sorted({run for runs in narrowed for run in runs})


def _runs_of_select(node: Node, params: Any, catalog: Catalog) -> list[str] | None:
    table = node.get("from_table") or {}
    if table.get("type") != "BASE_TABLE" or table["column_name_alias"] or table["sample"] or node["sample"]:
        return None
    view, where = catalog.relations.get(table["table_name"].lower()), node["where_clause"]
    if not view or not view.is_per_run or not where:
        return None
    for term in where["children"] if where["type"] == "CONJUNCTION_AND" else [where]:
        sides = {"COMPARE_EQUAL": [term.get("left"), term.get("right")], "COMPARE_IN": term.get("children")}
        column, *others = sides.get(term["type"]) or [{}]
        if _is_run(column, table) and None not in (values := [_text(other, params) for other in others]):
            return [str(value) for value in values]
    return None


def _is_run(column: Node, table: Node) -> bool:
    names = [name.lower() for name in column.get("column_names", [])]
    return names in (["run"], [(table["alias"] or table["table_name"]).lower(), "run"])


def _text(node: Node, params: Any) -> str | None:
    value = None
    if node.get("literal", {}).get("kind") == "STRING":
        value = node["literal"]["text"]
    elif node["type"] == "VALUE_PARAMETER":
        given = params if isinstance(params, Mapping) else {str(n): value for n, value in enumerate(params or (), 1)}
        value = given.get(node["identifier"])
    return value if isinstance(value, str) else None


def _nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)
