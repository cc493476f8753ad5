"""Build tables from their SQL files, in order, in one database in memory.

A file that says `storage: summary`, `detail` or `temporary` becomes a table. Any other stays a view, and is worked out
again by each of its readers. Tables that do not build on each other are built at the same time.

For a small trace, planning the queries takes longer than running them. So a file may say `empty without: NAME`, and
where NAME has no rows, it becomes an empty table and its query is never planned.
"""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from graphlib import TopologicalSorter

import duckdb
import pyarrow as pa

from tracewh.build import sources
from tracewh.build.computed import Computed
from tracewh.build.inputs import Rows
from tracewh.catalog import Catalog, Relation
from tracewh.catalog.model import KEY_COLUMNS
from tracewh.catalog.storage_sql import constant_macros, identifier, literal, no_listed_rows
from tracewh.store import connection as db
from tracewh.store.entries import Entry

MOST_THREADS = 4
FIRST_MEMORY_MB = 240
REPLAY_AS_QUERIES = 30
HUGE_EVENTS = 2_000_000
"""From so many on, one table is built at a time, as memory matters more than the time that it would save."""


class Keeper:
    """Who is handed what is built. This one keeps nothing."""

    def table(self, connection: db.Connection, relation: Relation) -> None:
        """It is ready."""

    def rows(self, relation: Relation, parts: Iterator[Rows]) -> None:
        """Of a table that is computed in Python, as they come. All must be taken."""
        for _ in parts:
            pass


class Build:
    """Over some traces. It leaves the connection with each relation that it needed, under that relation's name."""

    def __init__(
        self, connection: db.Connection, catalog: Catalog, entries: Sequence[Entry], locate: db.Locate, keeper: Keeper
    ) -> None:
        self._connection, self._catalog, self._keeper = connection, catalog, keeper
        self._entries, self._locate = entries, locate
        is_huge = sum(entry.events for entry in entries) >= HUGE_EVENTS
        self._threads = 1 if is_huge else min(os.cpu_count() or 1, MOST_THREADS)
        self._computed = Computed(is_alone=is_huge)
        self._lock, self._memory_mb = threading.Lock(), FIRST_MEMORY_MB
        ((self._most_mb,),) = connection.execute(f"SELECT {db.MEMORY_LIMIT_MB}").fetchall()
        connection.execute(f"SET memory_limit = '{FIRST_MEMORY_MB}MB'; {constant_macros(catalog.constants)}")

    def run(self, wanted: Collection[str], afresh: Collection[str], has_text_keys: bool = False) -> None:
        """Of the stored relations that the wanted ones read, those in `afresh` are computed, and the others read."""
        self._needed = {r.name: r for r in self._catalog.under(wanted, afresh) if r.name not in ("_manifest", "_log")}
        self._stored = {name for name, r in self._needed.items() if r.storage != "none" and name not in afresh}
        self._sources = sources.Sources(self._connection, self._entries, self._locate, has_text_keys)
        self._after = {
            name: set() if name in self._stored else self._needed.keys() & set(relation.depends_on)
            for name, relation in self._needed.items()
        }
        self._is_read = {*wanted, *(name for own in self._after.values() for name in own)}
        self._in_order()

    def _in_order(self) -> None:
        """Of those that are ready, the one with the longest chain behind it goes first."""
        order, chains = TopologicalSorter(self._after), self._chain_lengths()
        cursors = [self._connection.cursor() for _ in range(self._threads)]
        idle = queue.SimpleQueue[db.Connection]()
        ((root,),) = self._connection.execute("SELECT getvariable('tracewh_root')").fetchall()
        for cursor in cursors:  # each has variables of its own
            idle.put(cursor.execute(f"SET VARIABLE tracewh_root = {literal(root)}"))

        def make(name: str) -> str:
            try:
                self._make(cursor := idle.get(), self._needed[name])
            finally:
                idle.put(cursor)
            return name

        order.prepare()
        ready: list[str] = []
        running: set[Future[str]] = set()
        with ThreadPoolExecutor(len(cursors)) as threads:
            try:
                while order.is_active():
                    ready = sorted([*ready, *order.get_ready()], key=chains.__getitem__)
                    while ready and len(running) < len(cursors):
                        running.add(threads.submit(make, ready.pop()))
                    finished, running = wait(running, return_when=FIRST_COMPLETED)
                    order.done(*(future.result() for future in finished))
            except BaseException:
                for cursor in cursors:
                    cursor.interrupt()
                raise

    def _chain_lengths(self) -> dict[str, int]:
        """The replay takes as long as many queries. Alone, it comes last, so that its graph is beside nothing large."""
        lengths = dict.fromkeys(self._needed, 0)
        for name in reversed(self._needed):
            if name == "_path":
                lengths[name] = REPLAY_AS_QUERIES if self._threads > 1 else -1
            for source in self._after[name]:
                lengths[source] = max(lengths[source], lengths[name] + 1)
        return lengths

    def _make(self, cursor: db.Connection, relation: Relation) -> None:
        name = identifier(relation.name)
        if relation.name in self._stored:
            self._with_room(cursor, partial(cursor.execute, self._sources.statement(relation)))
        elif relation.kind == "macro":
            cursor.execute(relation.sql)
        elif relation.reads:
            self._with_room(cursor, partial(self._compute, cursor, relation))
        elif self._lacks_input(cursor, relation):
            self._store(cursor, relation, no_listed_rows(relation))
        elif relation.is_built or relation.is_temporary:
            self._store(cursor, relation, relation.sql)
        else:
            cursor.execute(f"CREATE VIEW {name} AS {relation.sql}")

    def _lacks_input(self, cursor: db.Connection, relation: Relation) -> bool:
        def has_rows(source: str) -> bool:
            return bool(self._with_room(cursor, lambda: cursor.execute(f"SELECT 1 FROM {source} LIMIT 1").fetchall()))

        return bool(relation.empty_without) and not any(map(has_rows, relation.empty_without))

    def _store(self, cursor: db.Connection, relation: Relation, query: str) -> None:
        self._with_room(cursor, partial(cursor.execute, f"CREATE TABLE {identifier(relation.name)} AS {query}"))
        self._with_room(cursor, partial(self._keeper.table, cursor, relation))

    def _compute(self, cursor: db.Connection, relation: Relation) -> None:
        name = identifier(relation.name)
        cells = ", ".join(f"{'m' if c.name in KEY_COLUMNS else 'c'}.{c.name}" for c in relation.columns)
        cursor.execute(f"CREATE OR REPLACE TABLE {name} AS {no_listed_rows(relation)}")

        def inserted(parts: Iterable[Rows]) -> Iterator[Rows]:
            for part in parts:
                cursor.register("computed", part.table.append_column("number", pa.array(part.trace)))
                cursor.execute(f"INSERT INTO {name} SELECT {cells} FROM computed c JOIN _manifest m USING (number)")
                cursor.unregister("computed")
                yield part

        parts = self._computed.rows_of(relation.name, cursor)
        # What waits for the path wants its graph, and not its rows.
        is_read = relation.name in self._is_read and relation.name != "_path"
        self._keeper.rows(relation, inserted(parts) if is_read else parts)

    def _with_room(self, cursor: db.Connection, work: Callable[[], object]) -> object:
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
                cursor.execute(f"SET memory_limit = '{self._memory_mb}MB'")
