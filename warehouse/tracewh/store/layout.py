"""What makes a folder or a prefix a warehouse: its mark with the format, and the user's own files beside it."""

from __future__ import annotations

from pathlib import Path

import msgspec

from tracewh import catalog
from tracewh.catalog.storage_sql import LOG_FOLDER, empty_file
from tracewh.errors import TracewhError
from tracewh.location import INCOMING_FOLDER
from tracewh.store import log
from tracewh.store.interface import Store
from tracewh.store.stages import STAGING_FOLDER, STAGING_LOCK

FORMAT_VERSION = 2
MARK_FILE = "tracewh.json"
DATABASE_FILE = "warehouse.duckdb"
MIGRATION_FILE = "migration"
"""It is there from the start of a migration until the old format's files are gone."""
PROBE_FILE = "condition"
"""In a bucket. Putting it on condition that it is absent must fail."""
README_FILE = "README.md"
"""It is written once, when the warehouse is made. From then on it is the user's."""
SET_ASIDE_FOLDER = "set_aside"
QUERIES_FOLDER = "queries"
PEAKS_FILE = "device_peaks.csv"
OWN_SETTINGS = ("kernel_classes.toml", PEAKS_FILE)
# What a user may prepare, and what an interrupted creation leaves.
ALLOWED_BEFORE_CREATION = {
    *(QUERIES_FOLDER, *OWN_SETTINGS, README_FILE, INCOMING_FOLDER, "lost+found"),
    *(STAGING_LOCK, LOG_FOLDER, STAGING_FOLDER, MARK_FILE, PROBE_FILE),
}


class Mark(msgspec.Struct):
    format: int


def exists(store: Store) -> bool:
    return any(file.name == MARK_FILE for file in store.top())


def format_of(store: Store) -> int:
    if not exists(store):
        raise TracewhError(
            _lost_mark(store)
            or f"there is no warehouse at {store.location}; create one with `tracewh ingest`, or name another with -w"
        )
    try:
        version = msgspec.json.decode((store.root / MARK_FILE).read_bytes(), type=Mark).format
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise TracewhError(_lost_mark(store) or f"{store.location}/{MARK_FILE} is damaged ({error})") from None
    if version > FORMAT_VERSION:
        raise TracewhError(
            f"{store.location} has format version {version}, which is newer than this tracewh reads "
            f"(up to {FORMAT_VERSION}): upgrade tracewh"
        )
    return version


def create(store: Store) -> None:
    names = {file.name for file in store.top() if file.name[0] != "."}
    if MARK_FILE in names:
        return
    if names - ALLOWED_BEFORE_CREATION and not exists(store):
        raise TracewhError(
            _lost_mark(store)
            or f"{store.location} holds other files and is not a warehouse; name a new or empty folder"
        )
    check_writable(store)
    begin_log(store)
    store.put_new(README_FILE, Path(__file__).with_name("warehouse_readme.md").read_bytes())
    mark(store)


def begin_log(store: Store) -> None:
    builtin = catalog.load()
    log.put(store, log.Span(0, 0), (builtin.empty_warehouse / empty_file(builtin.relations["_log"])).read_bytes())


def mark(store: Store) -> None:
    store.put(MARK_FILE, msgspec.json.encode(Mark(FORMAT_VERSION)) + b"\n")


def check_writable(store: Store) -> None:
    if refusal := store.refusal():
        raise refusal


def load_catalog(store: Store) -> catalog.Catalog:
    return catalog.load(store.root / QUERIES_FOLDER, store.root / PEAKS_FILE)


def is_own_file(name: str) -> bool:
    """Whether it is one of the user's views, rules or peaks."""
    return name in OWN_SETTINGS or (name.startswith(f"{QUERIES_FOLDER}/") and name.endswith(".sql"))


def _lost_mark(store: Store) -> str | None:
    if not log.listed(store).head:
        return None
    content = msgspec.json.encode(Mark(FORMAT_VERSION)).decode()
    return f"{store.location}/{MARK_FILE} is missing or damaged: restore it, or write {content} into it"
