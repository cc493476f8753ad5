"""A long SQLite table in Arrow batches, and its rows by key. Joins are made of these, with no object for each row."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracewh.sources import sqlite
from tracewh.sources.sqlite import quoted
from tracewh.sources.sqlite_columns import Columns, Reading, select

BATCH_ROWS = 20_000


def text(value: Any) -> str | None:
    return None if value is None else value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def _key(value: Any) -> int | None:
    """What SQLite can find equal to an integer, such as 12.0 or '12'."""
    found = re.fullmatch(r"(-?[0-9]{1,18})(?:\.0)?", str(value))
    return int(found[1]) if found else None


TEXT = Reading(pa.string(), text)
KEY = Reading(pa.int64(), _key)


class Table:
    """A column that it lacks is NULL, and a table that the file lacks is empty. As in SQL, names have no case."""

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self._database, self._name = database, name
        exists = name in sqlite.ordinary_tables(database)
        self._stored = {column.lower(): column for column in sqlite.column_names(database, name)} if exists else {}
        if exists:
            self._stored["rowid"] = sqlite.rowid_column(database, name)

    def has(self, column: str) -> bool:
        return column.lower() in self._stored

    def batches(self, columns: Columns) -> Iterator[pa.Table]:
        """In the order of the rowids. None is empty."""
        if not self._stored:
            return
        wanted = self._wanted(columns)
        for span in sqlite.spans(self._database, self._name, BATCH_ROWS):
            if len(rows := select(self._database, self._name, wanted, span)):
                yield self._named(rows, columns)

    def whole(self, columns: Columns) -> pa.Table:
        return pa.concat_tables([self._named(pa.table({}), columns), *self.batches(columns)]).combine_chunks()

    def at(self, key: str, ids: pa.Array | pa.ChunkedArray, columns: Columns) -> pa.Table:
        """For each id, the first row that has it as its key, or NULLs. Text is dictionary-encoded."""
        distinct, _ = np.unique(ids.drop_null().to_numpy(), return_counts=True)  # which sorts: ten times as fast
        if not len(distinct) or not self.has(key):
            rows, places = pa.table({}), pa.nulls(len(ids), pa.int32())
        else:
            key = self._stored[key.lower()]
            rows = select(self._database, self._name, self._wanted(columns) | {key: KEY}, self._having(key, distinct))
            places = pc.index_in(ids, rows[key].combine_chunks(), skip_nulls=True)
        found = self._named(rows, columns)
        encoded = (column.dictionary_encode() if column.type == pa.string() else column for column in found.columns)
        return pa.table(list(encoded), found.column_names).take(places)

    def _having(self, key: str, ids: np.ndarray) -> str:
        """A clause for at least the rows with these rising ids. Reading on costs a quarter of looking a row up."""
        first, last = int(ids[0]), int(ids[-1])
        if key == self._stored["rowid"] and last - first < 4 * len(ids):
            return sqlite.span(first, last)
        return f"WHERE {quoted(key)} IN ({','.join(map(str, ids.tolist()))}) ORDER BY rowid"

    def _wanted(self, columns: Columns) -> dict[str, Reading]:
        """Under their stored names, and at least one, or the rows could not be counted."""
        wanted = {self._stored[name.lower()]: reading for name, reading in columns.items() if self.has(name)}
        return wanted or {self._stored["rowid"]: KEY}

    def _named(self, rows: pa.Table, columns: Columns) -> pa.Table:
        stored = {name: self._stored.get(name.lower()) for name in columns}
        found = dict(zip(rows.column_names, rows.columns))
        return pa.table({n: found.get(stored[n], pa.nulls(len(rows), r.type)) for n, r in columns.items()})
