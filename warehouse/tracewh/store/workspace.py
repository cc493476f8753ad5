"""A database in memory in which relations are computed once, for those that build on them.

If it is lean, a table has only the columns that are demanded, and its keys are enums. Sorts, windows and joins then
handle small integers in the place of three texts, which halves their time.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import duckdb

from tracewh.catalog import Catalog, Relation, storage_sql
from tracewh.catalog.storage_sql import identifier
from tracewh.store import connection as db
from tracewh.store import log_files
from tracewh.store.entries import Entry

FIRST_MEMORY_MB = 240
MOST_THREADS = 4
OF_WORKING_PROCESSES = ("processes", "steps", "gpu_work", "runtime_calls", "step_windows", "step_breakdown")
"""Elsewhere, a pid may be of a process that did no work, which `processes` does not list."""


class Workspace:
    def __init__(self, connection: db.Connection, catalog: Catalog, entries: Sequence[Entry], is_lean: bool) -> None:
        self._first, self._catalog, self._is_lean = connection, catalog, is_lean
        self._lock, self._memory_mb = threading.Lock(), FIRST_MEMORY_MB
        self._preamble = "USE warehouse; CREATE TEMP VIEW _manifest AS FROM memory._manifest"
        self._stored: dict[str, str] = {}
        self._shown: defaultdict[int, set[str]] = defaultdict(set)
        ((self._most_mb,),) = connection.execute(f"SELECT {db.MEMORY_LIMIT_MB}").fetchall()
        connection.register("entries", log_files.rows_of(0, entries))
        keys = "REPLACE (run::memory.runs AS run, trace_id::memory.trace_ids AS trace_id)" if is_lean else ""
        connection.execute(
            f"""SET memory_limit = '{FIRST_MEMORY_MB}MB';
            SET threads = least({MOST_THREADS}, current_setting('threads'));
            {_key_type("run", "entries")}; {_key_type("trace_id", "entries")};
            CREATE TABLE memory._manifest AS SELECT * EXCLUDE (marks, entry) {keys}, _make_of({db.OF_MAKE}) AS make
            FROM entries; {self._preamble}"""
        )

    def read(self, relations: Sequence[Relation], locate: db.Locate) -> None:
        """These come from their files. One of them is `processes`."""
        if self._is_lean:
            for name, files in db.located_files(self._first, relations, locate).items():
                self._stored[name] = f"({storage_sql.listed_rows(self._catalog.relations[name], files)})"
            self._first.execute(_key_type("pid", self._stored["processes"]))
        else:
            self._stored = {r.name: f"warehouse.{identifier(r.name)}" for r in relations}
            self._preamble += f"; {db.name_files(self._first, self._catalog, relations, locate)}"

    def pass_on(self, relation: Relation) -> None:
        """It gets no table, and is worked out again for each of its readers."""
        if self._is_lean:
            cells = ", ".join(self._cell(relation, column.name) for column in relation.columns)
            statement = f"CREATE TEMP VIEW {relation.name} AS SELECT {cells} FROM {self._source(relation)}"
            self._first.execute(statement)
            self._preamble += f"; {statement}"

    def another_connection(self) -> db.Connection:
        (connection := self._first.cursor()).execute(self._preamble)
        return connection

    def fill(self, connection: db.Connection, relation: Relation) -> None:
        cells = ", ".join(self._cell(relation, name) for name in self._columns(relation))
        table = f"memory.{identifier(relation.name)}"
        connection.execute(f"CREATE TABLE {table} AS SELECT {cells} FROM {self._source(relation)}")

    def show(self, connection: db.Connection, relations: Iterable[Relation]) -> None:
        """From now on, the connection's views read their tables."""
        shown = self._shown[id(connection)]
        if new := [relation for relation in relations if relation.name not in shown]:
            connection.execute(";".join(map(self._stand_in, new)))
            shown.update(relation.name for relation in new)

    def with_room(self, connection: db.Connection, work: Callable[[], None]) -> None:
        """Not all of a query can spill to disk. One that does not fit is tried again with half as much more."""
        while True:
            tried_mb = self._memory_mb
            try:
                return work()
            except duckdb.OutOfMemoryException:
                if tried_mb >= self._most_mb:
                    raise
            with self._lock, suppress(duckdb.OutOfMemoryException):  # other queries may take more than that already
                self._memory_mb = max(self._memory_mb, min(tried_mb * 3 // 2, self._most_mb))
                connection.execute(f"SET memory_limit = '{self._memory_mb}MB'")

    def _stand_in(self, relation: Relation) -> str:
        kept, name = self._columns(relation), identifier(relation.name)
        cells = (f"{'' if c.name in kept else f'NULL::{c.type} AS '}{identifier(c.name)}" for c in relation.columns)
        return f"CREATE OR REPLACE TEMP VIEW {name} AS SELECT {', '.join(cells)} FROM memory.{name}"

    def _source(self, relation: Relation) -> str:
        view = relation.afresh if relation.storage == "summary" else relation.name
        return self._stored.get(relation.name, f"warehouse.{identifier(view)}")

    def _columns(self, relation: Relation) -> list[str]:
        return relation.demanded if self._is_lean else [column.name for column in relation.columns]

    def _cell(self, relation: Relation, name: str) -> str:
        is_numbered = name in ("run", "trace_id") or (name == "pid" and relation.name in OF_WORKING_PROCESSES)
        return f"{name}::memory.{name}s AS {name}" if self._is_lean and is_numbered else identifier(name)


def _key_type(key: str, table: str) -> str:
    """Its values are in order, so they sort as their texts do."""
    return f"CREATE TYPE memory.{key}s AS ENUM (SELECT DISTINCT {key} FROM {table} WHERE {key} IS NOT NULL ORDER BY 1)"
