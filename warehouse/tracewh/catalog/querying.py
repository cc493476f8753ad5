"""Reading the catalog's views, on a connection that has its database attached as `warehouse`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from tracewh.catalog.storage_sql import identifier


def materialise(connection: DuckDBPyConnection, *views: str) -> None:
    """Compute views once, in this order, for all the queries that follow."""
    # IF NOT EXISTS alone would still plan each view, which takes longer than many a query.
    done = {name for (name,) in connection.execute("SELECT table_name FROM duckdb_tables() WHERE temporary").fetchall()}
    for view in (view for view in views if view not in done):
        connection.execute(f"CREATE TEMP TABLE IF NOT EXISTS {identifier(view)} AS FROM warehouse.{identifier(view)}")


def records(connection: DuckDBPyConnection, query: str, params: Sequence[Any] = ()) -> list[dict[str, Any]]:
    result = connection.execute(query, params)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row)) for row in result.fetchall()]
