"""Give a warehouse the database that a stock shell opens, and the files that its views read."""

from __future__ import annotations

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb

from tracewh.catalog import Catalog
from tracewh.catalog.storage_sql import empty_file, file_list
from tracewh.sessions import reading
from tracewh.store import log
from tracewh.store.connection import Connection, plain
from tracewh.store.interface import Store
from tracewh.store.layout import DATABASE_FILE
from tracewh.store.on_disk import DiskStore

VERSION_FILE = "warehouse.version"


def is_installed(store: Store, catalog: Catalog) -> bool:
    """Never in a bucket, which a shell cannot open."""
    if not isinstance(store, DiskStore):
        return False
    return store.read(VERSION_FILE) == catalog.fingerprint.encode() and (store.root / DATABASE_FILE).exists()


def can_show(store: Store, catalog: Catalog, scope: reading.Scope) -> bool:
    """Whether this catalog's views, left to find the files by themselves, have all that the scope needs."""
    return is_installed(store, catalog) and reading.make_complete(store, catalog, scope)


def install(store: Store, catalog: Catalog) -> None:
    """It removes nothing, and every step can be repeated. An open shell keeps the database that it opened."""
    if not isinstance(store, DiskStore):
        return
    for name, content in empty_files(catalog).items():
        if store.read(name) != content:
            store.put(name, content)
    if log.current(store).head:  # a shell can compute nothing that is missing
        reading.make_complete(store, catalog, reading.Scope(may_be_pruned=True))
    # What a shell that was opened for writing has logged belongs to the old file, and would be replayed on the new.
    store.delete(f"{DATABASE_FILE}.wal")
    store.put(DATABASE_FILE, catalog.database.read_bytes())
    store.put(VERSION_FILE, catalog.fingerprint.encode())


def faults(store: Store, catalog: Catalog) -> list[str]:
    """The files of a shell that are damaged. `install` makes them again."""
    if not is_installed(store, catalog):
        return []
    with closing(plain()) as connection:
        damaged = [name for name in empty_files(catalog) if not _is_readable(connection, store.root / name)]
    try:
        # A copy, as an open shell may have locked the file.
        with tempfile.TemporaryDirectory(prefix="tracewh-") as scratch:
            copy = shutil.copy(store.root / DATABASE_FILE, scratch)
            duckdb.connect(copy, read_only=True).execute("FROM duckdb_views()").close()
    except duckdb.Error:
        damaged.append(DATABASE_FILE)
    return damaged


def _is_readable(connection: Connection, file: Path) -> bool:
    try:
        connection.execute(f"FROM read_parquet({file_list([file])})")
    except duckdb.Error:
        return False
    return True


def empty_files(catalog: Catalog) -> dict[str, bytes]:
    names = map(empty_file, catalog.stored_as("trace", "gathered", "summary", "detail"))
    return {name: (catalog.empty_warehouse / name).read_bytes() for name in names}
