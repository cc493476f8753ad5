"""What a writer does after its commit. None of it is needed for a right answer, so none of it may fail a command."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import duckdb

from tracewh.errors import TracewhError
from tracewh.store import batches, checkpoints, erasing, log, sweep
from tracewh.store.adopting import adopt
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.store.on_disk import DiskStore


@contextmanager
def if_possible() -> Iterator[None]:
    """A full disk is no reason to fail after a commit, and a damaged file is for `verify` to name."""
    with suppress(OSError, duckdb.Error, TracewhError):
        yield


def tidy(store: Store, thinned: Collection[int] = ()) -> None:
    with if_possible():
        for error in erasing.finish_removals(store):
            logging.getLogger("tracewh").warning("tracewh: rows of removed traces stay until it is repaired: %s", error)
    if thinned:
        with if_possible():
            sweep.sweep(store)  # it makes room for the rest
        for batch in thinned:
            with if_possible():
                erasing.thin(store, batch)
    with if_possible():
        if checkpoints.is_checkpoint_due(log.listed(store)):
            with if_possible():
                _merge_small_batches(store)
            checkpoints.checkpoint(store)
    with if_possible():
        sweep.sweep(store)
        if isinstance(store, DiskStore):
            store.keep_reserve()


def _merge_small_batches(store: Store) -> None:
    with log.held(store) as state, store.stage() as stage:
        if entries := batches.worth_merging(Manifest(state).find("open", True)):
            adopt(store, stage, entries, batches.merged(store, stage, entries))
