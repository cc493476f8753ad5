"""A long SQLite table in Arrow batches, and its rows by key. Joins are made of these, with no object for each row."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracewh.sources import sqlite, sqlite_pages
from tracewh.sources.sqlite import quoted

BATCH_ROWS = 20_000


class Reading(NamedTuple):
    """How a column is read. SQLite lets any column hold any type."""

    type: pa.DataType
    convert: sqlite_pages.Convert
    """What a value of another type counts as."""


Columns = Mapping[str, Reading]


def text(value: Any) -> str | None:
    return None if value is None else value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def _key(value: Any) -> int | None:
    """What SQLite can find equal to an integer, such as 12.0 or '12'."""
    found = re.fullmatch(r"(-?[0-9]{1,18})(?:\.0)?", str(value))
    return int(found[1]) if found else None


TEXT = Reading(pa.string(), text)
KEY = Reading(pa.int64(), _key)
_PLAIN = {pa.int64(): int, pa.string(): str}


class Table:
    """A column that it lacks is NULL, and a table that the file lacks is empty. As in SQL, names have no case."""

    def __init__(self, database: sqlite3.Connection, path: Path, name: str) -> None:
        self._database, self._path, self._name = database, path, name
        exists = name in sqlite.ordinary_tables(database)
        self._stored = {column.lower(): column for column in sqlite.column_names(database, name)} if exists else {}
        if exists:
            self._stored["rowid"] = sqlite_pages.rowid_column(database, name)

    def has(self, column: str) -> bool:
        return column.lower() in self._stored

    def batches(self, columns: Columns) -> Iterator[pa.Table]:
        """In the order of the rowids. None is empty."""
        if not self._stored:
            return
        wanted = self._wanted(columns)
        for low, high, most_rows in sqlite.spans(self._database, self._name, BATCH_ROWS):
            rows = self._from_pages(wanted, (low, high), most_rows)
            if rows is None:
                rows = self._from_sqlite(wanted, f"rowid BETWEEN {low} AND {high}")
            if len(rows):
                yield self._named(rows, columns)

    def whole(self, columns: Columns) -> pa.Table:
        return pa.concat_tables([self._named(pa.table({}), columns), *self.batches(columns)]).combine_chunks()

    def at(self, key: str, ids: pa.Array | pa.ChunkedArray, columns: Columns) -> pa.Table:
        """For each id, the first row that has it as its key, or NULLs. Text is dictionary-encoded."""
        distinct = np.unique(ids.drop_null().to_numpy())
        if not len(distinct) or not self.has(key):
            rows, places = pa.table({}), pa.nulls(len(ids), pa.int32())
        else:
            key = self._stored[key.lower()]
            rows = self._with_keys(key, distinct, self._wanted(columns) | {key: KEY})
            places = pc.index_in(ids, rows[key].combine_chunks(), skip_nulls=True)
        found = self._named(rows, columns)
        encoded = (column.dictionary_encode() if column.type == pa.string() else column for column in found.columns)
        return pa.table(list(encoded), found.column_names).take(places)

    def _with_keys(self, key: str, ids: np.ndarray, wanted: Columns) -> pa.Table:
        rows = self._from_pages(wanted, ids, len(ids)) if key == self._stored["rowid"] else None
        if rows is None:
            return self._from_sqlite(wanted, f"{quoted(key)} IN ({','.join(map(str, ids.tolist()))})")
        return rows

    def _wanted(self, columns: Columns) -> dict[str, Reading]:
        """Under their stored names, and at least one, or the rows could not be counted."""
        wanted = {self._stored[name.lower()]: reading for name, reading in columns.items() if self.has(name)}
        return wanted or {self._stored["rowid"]: KEY}

    def _named(self, rows: pa.Table, columns: Columns) -> pa.Table:
        stored = {name: self._stored.get(name.lower()) for name in columns}
        found = dict(zip(rows.column_names, rows.columns))
        return pa.table({n: found.get(stored[n], pa.nulls(len(rows), r.type)) for n, r in columns.items()})

    def _from_pages(self, wanted: Columns, rowids: tuple[int, int] | np.ndarray, most_rows: int) -> pa.Table | None:
        types, converts = (dict(zip(wanted, part)) for part in zip(*wanted.values()))
        return sqlite_pages.read_rows(self._database, self._path, self._name, types, rowids, most_rows, converts)

    def _from_sqlite(self, wanted: Columns, condition: str) -> pa.Table:
        query = f"SELECT {', '.join(map(quoted, wanted))} FROM {quoted(self._name)} WHERE {condition} ORDER BY rowid"
        values = list(zip(*self._database.execute(query))) or [()] * len(wanted)
        return pa.table(list(map(_array, values, wanted.values())), list(wanted))


def _array(values: Sequence[Any], reading: Reading) -> pa.Array:
    plain = {_PLAIN[reading.type], type(None)}
    if not plain.issuperset(map(type, values)):
        values = [value if type(value) in plain else reading.convert(value) for value in values]
    return pa.array(values, reading.type)
