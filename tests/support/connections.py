"""Starting DuckDB and attaching the views takes longer than most tests' queries, so a process does it once."""

import functools
import os

import duckdb

from tracewh.catalog.storage_sql import literal
from tracewh.sessions import reading
from tracewh.sessions.read_only import check_read_only
from tracewh.store import connection as db
from tracewh.user_sql import scope

CONNECT = db.connect


@functools.lru_cache(maxsize=4)
def _instance(database, process):
    instance = duckdb.connect(config={"threads": 1, "async_threads": 1, "enable_external_file_cache": False})
    if database:
        instance.execute(f"ATTACH {literal(str(database))} AS warehouse (READ_ONLY)")
    return instance


def connect(store, catalog, spill=None, is_small=False):
    """A cursor has temporary tables and variables of its own. What writes summaries needs more, and starts afresh."""
    if spill:
        return CONNECT(store, catalog, spill, is_small)
    cursor = _instance(catalog.database, os.getpid()).cursor()
    cursor.execute(f"USE warehouse; SET VARIABLE tracewh_root = {literal(str(store.sql_root))}")
    return cursor


def share(patch):
    def unlocked(connection, query, params=None):
        check_read_only(connection, query)
        return connection.sql(query, params=params)

    patch.setattr(db, "connect", connect)
    patch.setattr(reading, "relation", unlocked)
    patch.setattr(scope, "plain", lambda: _instance(None, os.getpid()).cursor())
