"""The tables of nvprof's database, whichever of them and of their columns its version wrote."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from tracewh.errors import RefusedError
from tracewh.sources import sqlite
from tracewh.sources.sqlite_columns import Reading
from tracewh.sources.sqlite_table import Table

PREFIX = "CUPTI_ACTIVITY_KIND_"
INTEGER = Reading(pa.int64(), lambda _: None)
PROCESS = 1


class Tables:
    """They go by their names without `PREFIX`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        found = (name.removeprefix(PREFIX) for name in sqlite.ordinary_tables(connection) if name.startswith(PREFIX))
        self.with_rows = {name for name in found if name.isidentifier() and self._has_rows(name)}
        # The name of a process is its command line, which must not come out under any id.
        self._secret = {name for kind, name in self.rows("NAME", "objectKind", "name") if kind == PROCESS}

    def columns(self, table: str) -> list[str]:
        return sqlite.column_names(self._connection, PREFIX + table)

    def rows(self, table: str, *columns: str, order: str = "rowid") -> Iterator[tuple[Any, ...]]:
        """A column that the table lacks is NULL. Every value is an integer, but for objectId."""
        if table not in self.with_rows:
            return iter(())
        present = self.columns(table)
        listed = ", ".join(_typed(column) if column in present else "NULL" for column in columns)
        return self._connection.execute(f"SELECT {listed} FROM {PREFIX}{table} ORDER BY {order}")

    def batches(self, table: str, columns: Mapping[str, str]) -> Iterator[pa.Table]:
        """Columns of integers, under the names that are their keys."""
        stored = Table(self._connection, PREFIX + table)
        for batch in stored.batches(dict.fromkeys(columns.values(), INTEGER)):
            yield pa.table({name: batch[column] for name, column in columns.items()})

    def string(self, number: int | None) -> str | None:
        if not number or number in self._secret:
            return None
        query = "SELECT value FROM StringTable WHERE _id_ = ? AND typeof(value) = 'text'"
        return next((value for (value,) in self._connection.execute(query, [number])), None)

    def require(self, table: str, *columns: str) -> None:
        missing = [column for column in columns if column not in self.columns(table)]
        if missing and table in self.with_rows:
            raise RefusedError(f"the nvprof database is damaged: {PREFIX}{table} lacks the column {missing[0]}")

    def _has_rows(self, table: str) -> bool:
        return self._connection.execute(f"SELECT 1 FROM {PREFIX}{table} LIMIT 1").fetchone() is not None


def _typed(column: str) -> str:
    """SQLite lets any column hold anything."""
    return f"CASE typeof([{column}]) WHEN '{'blob' if column == 'objectId' else 'integer'}' THEN [{column}] END"
