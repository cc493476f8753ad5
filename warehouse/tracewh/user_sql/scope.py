"""Which relations and runs a user's query reads, so that only their files are looked for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from tracewh.catalog import Catalog
from tracewh.catalog.model import OWN_TOPIC, UNCACHED_SUFFIX
from tracewh.separable import syntax
from tracewh.separable.keys import key_of, name_in_query
from tracewh.separable.syntax import Node
from tracewh.sessions.reading import Scope


def scope_of(query: str, params: Any, catalog: Catalog) -> Scope:
    """It errs on the wide side. A relation that it misses is still found, as a shell would find it."""
    text = query.lower()
    words = set(re.findall(r"\w+", text))
    afresh = {word.removesuffix(UNCACHED_SUFFIX) for word in words if word.endswith(UNCACHED_SUFFIX)}
    named = {name for name in catalog.relations if name in words or (not name.isidentifier() and name in text)}
    relations = [relation.name for relation in catalog.under({*named, *afresh}, afresh)]
    may_name_runs = "run" in words and ("'" in query or params)
    return Scope(runs_read(query, params, catalog) if may_name_runs else None, relations, must_exist=False)


def runs_read(query: str, params: Any, catalog: Catalog) -> list[str] | None:
    """The runs that a query names, if every table in it stands alone under a WHERE that names some. Else None."""
    nodes = list(syntax.nodes(syntax.parse(query)))
    if any(node.get("cte_map", {}).get("map") for node in nodes):  # a WITH query may take a view's name
        return None
    if any(_may_read_tables(node["function_name"].lower(), catalog) for node in nodes if "function_name" in node):
        return None
    tables = [node for node in nodes if node.get("type") in ("BASE_TABLE", "TABLE_FUNCTION", "SHOW_REF")]
    selects = [node for node in nodes if node.get("type") == "SELECT_NODE"]
    named = [runs for select in selects if (runs := _runs_in_where(select, params, catalog))]
    return sorted({run for runs in named for run in runs}) if tables and len(named) == len(tables) else None


def _may_read_tables(function: str, catalog: Catalog) -> bool:
    macro = catalog.relations.get(function)
    if not macro or macro.kind != "macro":
        return False
    return macro.topic == OWN_TOPIC or any(relation.kind != "macro" for relation in catalog.under([function]))


def _runs_in_where(select: Node, params: Any, catalog: Catalog) -> list[str]:
    """Those of `FROM table WHERE run = 'a'` or `run IN ('a', 'b')`, whatever else the WHERE asks for."""
    table = select["from_table"]
    if table["type"] != "BASE_TABLE" or table["column_name_alias"] or table["sample"] or select["sample"]:
        return []
    sources = [(name_in_query(table), catalog.keys_of(table["table_name"].lower()))]
    for term in syntax.terms(select["where_clause"]):
        if term["type"] not in ("COMPARE_EQUAL", "COMPARE_IN"):
            continue
        column, *values = term["children"] if term["type"] == "COMPARE_IN" else (term["left"], term["right"])
        runs = [_value(value, params) for value in values]
        if key_of(column, sources) == "run" and all(isinstance(run, str) for run in runs):
            return runs
    return []


def _value(expression: Node, params: Any) -> Any:
    """That of a text literal or a parameter. Else None."""
    if expression["type"] == "VALUE_PARAMETER":
        given = params if isinstance(params, Mapping) else {str(n): value for n, value in enumerate(params or (), 1)}
        return given.get(expression["identifier"])
    return syntax.string_literal(expression)
