"""Make a warehouse ready for a command: of today's format, and with this release's views."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tracewh.catalog import Catalog
from tracewh.errors import TracewhError
from tracewh.report.text import inert
from tracewh.sessions import shell_views
from tracewh.store import layout
from tracewh.store.interface import Store
from tracewh.store.layout import FORMAT_VERSION, MIGRATION_FILE
from tracewh.store.on_disk import DiskStore


def for_reading(store: Store, renews_views: bool = True) -> tuple[Store, Catalog]:
    """The store may be a copy. A read works without its writes, which a full disk or a missing right may stop."""
    catalog = _catalog(store)
    if isinstance(store, DiskStore) and not store.refusal():
        with suppress(OSError, TracewhError):
            _bring_up_to_date(store, catalog, renews_views)
    return _of_this_format(store, catalog, renews_views), catalog


def untouched(store: Store) -> tuple[Store, Catalog]:
    """For a dry run, which changes nothing. A warehouse of an older format is read from a copy."""
    catalog = _catalog(store)
    return _of_this_format(store, catalog, renews_views=False), catalog


def for_writing(store: Store, renews_views: bool = True) -> Catalog:
    catalog = _catalog(store)
    layout.check_writable(store)
    _bring_up_to_date(store, catalog, renews_views)
    return catalog


@contextmanager
def writing(store: Store, renews_views: bool = True) -> Iterator[Catalog]:
    """Like `for_writing`, for a command that changes runs. Afterwards, a stock shell sees their regressions."""
    from tracewh.compare import regressions_view

    yield (catalog := for_writing(store, renews_views))
    regressions_view.after_writing(store, catalog)


def for_shell(store: Store) -> tuple[Store, Catalog]:
    from tracewh.compare import regressions_view

    store, catalog = for_reading(store)
    regressions_view.store_for_shells(store, catalog)
    return store, catalog


def _of_this_format(store: Store, catalog: Catalog, renews_views: bool) -> Store:
    if layout.format_of(store) == FORMAT_VERSION:
        return store
    from tracewh.upkeep.migrate import migrated_copy

    copy = migrated_copy(_on_disk(store), catalog)
    _bring_up_to_date(copy, catalog, renews_views)
    return copy


def _on_disk(store: Store) -> DiskStore:
    if not isinstance(store, DiskStore):
        raise TracewhError(
            f"{store.location} has format 1: download it, and `tracewh copy` that folder to a new prefix"
        )
    return store


def _catalog(store: Store) -> Catalog:
    layout.format_of(store)
    catalog = layout.load_catalog(store)
    for fault in catalog.left_out:
        logging.getLogger("tracewh").warning("tracewh: a view is left out: %s", inert(fault))
    return catalog


def _bring_up_to_date(store: Store, catalog: Catalog, renews_views: bool) -> None:
    is_being_cleared = os.path.exists(store.root / MIGRATION_FILE)
    if layout.format_of(store) < FORMAT_VERSION or is_being_cleared:
        from tracewh.upkeep.migrate import migrate

        migrate(_on_disk(store), catalog)
    elif renews_views and not shell_views.is_installed(store, catalog):
        shell_views.install(store, catalog)
