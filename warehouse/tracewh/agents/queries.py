"""Run an agent's SQL, on connections that can read the warehouse and nothing else."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from tracewh import opening
from tracewh.agents import answers
from tracewh.agents.allowed_sql import check_allowed
from tracewh.catalog import Catalog
from tracewh.catalog.storage_sql import text_list, unglobbed
from tracewh.errors import QueryError
from tracewh.report.rows import Rows
from tracewh.sessions import reading
from tracewh.sessions.kept import KeptSession
from tracewh.store import connection as db
from tracewh.store.interface import Store
from tracewh.store.locating import store_at
from tracewh.user_sql.failures import plain_errors
from tracewh.user_sql.scope import scope_of

MEMORY_MB, SPILL_MB, THREADS = 1_000, 4_000, 4
MORE = "Aggregate, filter or select fewer columns; or page with ORDER BY, LIMIT and OFFSET."


class Queries:
    def __init__(self, location: str) -> None:
        self._location, self._kept = location, KeptSession(confine)

    def sql(self, query: str, max_rows: int) -> str:
        store = store_at(self._location, read_only=True)
        with answers.logged_warnings() as warnings, plain_errors(store, query):
            store, catalog = opening.for_reading(store)
            check_allowed(query, catalog)
            with self._connection(store, catalog, scope_of(query, None, catalog)) as connection:
                reading.check_compared_runs(connection, query)
                try:
                    rows = Rows.of(connection.sql(query).limit(max_rows + 1))
                    return answers.table(rows.columns, rows.values, max_rows, MORE, dict.fromkeys(warnings))
                except duckdb.OutOfMemoryException:
                    raise QueryError(f"the query needs more than {MEMORY_MB:,} MB of memory. {MORE}") from None

    @contextmanager
    def _connection(self, store: Store, catalog: Catalog, scope: reading.Scope) -> Iterator[db.Connection]:
        """A query of events gets a session of its own, which looks only for the files of the runs that it names."""
        if "regressions" not in (scope.relations or ()) and not any(r.is_of_events for r in scope.needed(catalog)):
            with self._kept.connection(store, catalog) as connection:
                reading.tell_of_lost(connection, catalog, reading.Scope(None, scope.relations))
                yield connection
            return
        with reading.session(store, catalog, scope) as connection:
            if "regressions" in (scope.relations or ()):
                from tracewh.compare import regressions_view

                regressions_view.give(connection, regressions_view.content(store, catalog))
            confine(connection, store, catalog)
            yield connection


def confine(connection: db.Connection, store: Store, catalog: Catalog) -> None:
    """The temporary folder is this worker's own. It holds the summaries that the warehouse lacks."""
    folders = [str(store.root), catalog.directory, tempfile.gettempdir()]
    folders += [unglobbed(folder) for folder in folders]  # DuckDB checks a path before it reads it as a glob too
    db.limit_memory(connection, str(MEMORY_MB))
    connection.execute(
        f"""SET threads = least(current_setting('threads'), {THREADS});
        SET max_temp_directory_size = '{SPILL_MB}MB';
        SET autoload_known_extensions = false;
        SET python_enable_replacements = false;
        SET allowed_directories = {text_list(folders)};
        SET enable_external_access = false;
        SET lock_configuration = true"""
    )
