"""Which columns the built-in summaries read of each relation, so that no other is computed or carried through a sort.

DuckDB knows that within one query. The summaries are many queries, so it is asked once, when the catalog is built.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import duckdb
import msgspec

from tracewh.catalog.model import Catalog, Relation
from tracewh.catalog.storage_sql import identifier

# The others would drop what only an empty table does not need.
OPTIMISERS = ("unused_columns", "cte_inlining")


def note_demand(connection: duckdb.DuckDBPyConnection, catalog: Catalog) -> None:
    """The connection has a temporary table in the place of each relation."""
    others = connection.execute("SELECT name FROM duckdb_optimizers() WHERE name NOT IN $1", [OPTIMISERS]).fetchall()
    connection.execute(f"SET disabled_optimizers = '{','.join(name for (name,) in others)}'")
    plan = [r for r in catalog.under((), (s.name for s in catalog.stored_as("summary"))) if r.kind != "macro"]
    whole = {name for relation in plan for name in relation.replays} | {r.name for r in plan if r.storage == "summary"}
    words: defaultdict[str, set[str]] = defaultdict(set)
    for relation in reversed(plan):
        # Nothing at all is what a plan gives that was not understood.
        is_whole = relation.name in whole or not words[relation.name]
        relation.demanded = [c.name for c in relation.columns if is_whole or c.name in words[relation.name]]
        for table, text in _scans(_plan_of(connection, relation)) if relation.kind == "view" else ():
            words[table].update(re.findall(r"\w+", text))
    connection.execute("RESET disabled_optimizers")


def _plan_of(connection: duckdb.DuckDBPyConnection, view: Relation) -> Any:
    source = identifier(view.afresh if view.storage == "summary" else view.name)
    query = f"SELECT {', '.join(map(identifier, view.demanded))} FROM warehouse.{source}"
    return msgspec.json.decode(connection.execute(f"EXPLAIN (FORMAT json) {query}").fetchall()[0][1])


def _scans(tree: Any) -> Iterator[tuple[str, str]]:
    """Each scan's table, and all that the plan says of it."""
    if isinstance(tree, dict) and "Table" in tree:
        yield tree["Table"].rpartition(".")[2].strip('"'), str(list(tree.values()))
    elif isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _scans(child)
