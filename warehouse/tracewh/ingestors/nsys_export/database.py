"""An export's tables, whichever of them and of their columns this version of nsys wrote."""

from __future__ import annotations

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from tracewh.errors import RefusedError
from tracewh.sources import sqlite
from tracewh.sources.sqlite import Span, quoted
from tracewh.sources.sqlite_columns import Reading, select

ID_MASK = 0xFFFFFF
"""A global id holds the thread in its lowest 24 bits, the process in the next 24, and then the machine."""

PID_SHIFT = 24
VERSION_SUFFIX = re.compile(r"(?:_V[0-9]+)+$", re.IGNORECASE)
ROWS_TO_GATHER = 50_000


class Export:
    """Tables go by their plain names, also where the file has them as NVTX_EVENTS_V2."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        versions: defaultdict[str, list[str]] = defaultdict(list)
        for name in sorted(sqlite.ordinary_tables(connection), key=lambda name: (len(name), name)):
            versions[plain_name(name)].append(name)
        self.tables = frozenset(versions)
        self._stored = {table: names[0] for table, names in versions.items()}
        self.passed_over: list[str] = []
        """Tables with rows, of which another version is read: they may hold the same events."""
        for table, names in versions.items():
            if len(names) > 1:
                self._choose_version(table, names)

    def _choose_version(self, table: str, names: list[str]) -> None:
        """The longest. The last rowid tells that without a count, which would read the whole table."""
        lengths = {n: self.connection.execute(f"SELECT max(rowid) FROM {quoted(n)}").fetchone()[0] for n in names}
        self._stored[table] = max(names, key=lambda name: lengths[name] or 0)
        self.passed_over += [name for name in names if lengths[name] and name != self._stored[table]]

    def _quoted(self, table: str) -> str:
        return quoted(self._stored.get(table, table))

    def columns(self, table: str) -> dict[str, str]:
        """Each column's declared type. Empty if there is no such table."""
        if table not in self.tables:
            return {}
        query = "SELECT name, upper(type) FROM pragma_table_info(?)"
        return dict(self.connection.execute(query, [self._stored[table]]))

    def select(self, table: str, columns: Mapping[str, pa.DataType], clause: str = "") -> pa.Table:
        """A column that the table lacks is NULL, and a table that the export lacks is empty."""
        present = self.columns(table)
        wanted = {name: Reading(kind, partial(_widened, kind)) for name, kind in columns.items() if name in present}
        try:
            rows = select(self.connection, self._stored[table], wanted, clause) if wanted else pa.table({})
        except (pa.ArrowException, OverflowError, TypeError):
            raise damaged(f"{table} holds a value of the wrong type or size") from None
        return pa.table({n: rows[n] if n in wanted else pa.nulls(len(rows), kind) for n, kind in columns.items()})

    def whole(self, table: str, columns: Mapping[str, pa.DataType]) -> pa.Table:
        """All rows of a table that may be long."""
        if table not in self.tables:
            return pa.schema(columns).empty_table()
        spans = self.spans(table, ROWS_TO_GATHER)
        return pa.concat_tables(self.select(table, columns, span) for span in spans).combine_chunks()

    def records(self, table: str, clause: str = "", **columns: pa.DataType) -> list[tuple[Any, ...]]:
        return list(zip(*(column.to_pylist() for column in self.select(table, columns, clause).columns)))

    def settings(self, table: str, names: Iterable[str]) -> dict[str, str]:
        """Only the rows that are asked for by name: these tables also hold the captured environment."""
        listed = ", ".join(f"'{name}'" for name in names)
        rows = self.records(table, f"WHERE name IN ({listed})", name=pa.string(), value=pa.string())
        return {name: value for name, value in rows if value}

    def strings(self, ids: Iterable[int | None]) -> dict[int, str]:
        """Only the strings that are asked for. The one with NULs in it is the captured environment."""
        listed = ",".join(str(number) for number in ids if number is not None)
        rows = self.records("StringIds", f"WHERE id IN ({listed})", id=pa.int64(), value=pa.string()) if listed else []
        return {number: value for number, value in rows if value is not None and "\0" not in value.rstrip("\0")}

    def count(self, table: str) -> int:
        if table not in self.tables:
            return 0
        return self.connection.execute(f"SELECT count(*) FROM {self._quoted(table)}").fetchone()[0]

    def spans(self, table: str, size: int) -> Iterator[Span]:
        return sqlite.spans(self.connection, self._stored.get(table, table), size)


@contextmanager
def open_export(path: Path) -> Iterator[Export]:
    with sqlite.connect(path) as connection:
        yield Export(connection)


def _widened(kind: pa.DataType, value: Any) -> Any:
    """Arrow refuses what it cannot convert, but it would cut a real number's decimals off."""
    if isinstance(value, float) and pa.types.is_integer(kind):
        raise TypeError
    return value


def plain_name(table: str) -> str:
    return VERSION_SUFFIX.sub("", table)


def process_of(global_id: int) -> int:
    return global_id >> PID_SHIFT & ID_MASK


def damaged(cause: str) -> RefusedError:
    return RefusedError(f"the Nsight Systems export is damaged: {cause}")
