"""What a writer does after its commit. None of it is needed for a right answer, so none of it may fail a command."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

import duckdb

from tracewh.catalog import Catalog
from tracewh.errors import TracewhError
from tracewh.store import batches, log, summaries, sweep
from tracewh.store.catch_up import adopt, catch_up, is_due
from tracewh.store.entries import Key, by_run
from tracewh.store.layout import Store
from tracewh.store.manifest import Manifest
from tracewh.store.summaries import Compute


@contextmanager
def if_possible() -> Iterator[None]:
    """A full disk is no reason to fail after a commit, and a damaged file is for `verify` to name."""
    with suppress(OSError, duckdb.Error, TracewhError):
        yield


def finish(
    store: Store,
    catalog: Catalog,
    changed: Mapping[str, int],
    thinned: Collection[int] = (),
    compute: Compute = summaries.compute,
) -> None:
    """End a command that has changed so many traces of these runs."""
    tidy(store, thinned)
    with if_possible():
        with log.held(store) as state:
            runs = by_run(Manifest(store, state).of_runs(changed))
        lacking = {name: run for name, run in runs.items() if not any(entry.run_summaries for entry in run)}
        due = [name for name, run in lacking.items() if is_due(run, changed[name])]
        catch_up(store, catalog, due, catalog.of_runs(), compute)


def tidy(store: Store, thinned: Collection[int] = ()) -> None:
    if thinned:
        with if_possible():
            sweep.sweep(store)  # it makes room for the rest
        for batch in thinned:
            with if_possible():
                _rewrite(store, ("batch", batch))
    if sweep.is_checkpoint_due(log.listed(store)):
        with if_possible():
            _rewrite(store, ("open", True))
        with if_possible():
            sweep.checkpoint(store)
    with if_possible():
        sweep.sweep(store)
        store.keep_reserve()


def _rewrite(store: Store, key: Key) -> None:
    """One batch without the rows of traces that are gone, or the open ones as one."""
    is_thinned = key[0] == "batch"
    with log.held(store) as state, store.stage() as stage:
        found = Manifest(store, state).find(*key)
        if entries := found if is_thinned else batches.worth_merging(found):
            adopt(store, stage, entries, batches.merged(store, stage, entries), is_urgent=is_thinned)
