"""Compute and commit the summaries that traces and runs lack.

They lack them when a definition has changed, when another release wrote them, and when a run's ranks are still
arriving. It only adds, so a command that reads may do it too.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from tracewh.catalog import Catalog, Relation
from tracewh.catalog.model import OWN_TOPIC
from tracewh.store import batches, log, summaries
from tracewh.store.commit import commit
from tracewh.store.entries import Entry, by_run, trace_key
from tracewh.store.layout import Store
from tracewh.store.manifest import Manifest
from tracewh.store.pruned import carried_forward, is_behind
from tracewh.store.summaries import Compute

OF_BATCH = ("batch", "batch_fill", "summaries", "run_summaries", "members")
SMALL_RUN_EVENTS = 100_000
LEAST_EVENTS = 5_000
"""What a trace costs however small it is, in events."""


def is_due(run: Sequence[Entry], changed: int) -> bool:
    """Whether to summarise a run now, of whose traces so many are new.

    While ranks arrive one by one, that is when the run is small, has doubled, or has just become whole. All those
    times together cost about twice the last.
    """
    earlier = len(run) - changed
    is_small = sum(max(entry.events, LEAST_EVENTS) for entry in run) <= SMALL_RUN_EVENTS
    ranks = len({entry.rank for entry in run} - {None})
    size = max(entry.world_size or 0 for entry in run)
    return is_small or len(run).bit_length() > max(earlier, 0).bit_length() or ranks == size > earlier


def catch_up(
    store: Store,
    catalog: Catalog,
    runs: Collection[str],
    needed: Iterable[Relation],
    compute: Compute = summaries.compute,
) -> None:
    """Give these runs' traces all their summaries, and the runs those of theirs that are among `needed`."""
    if not runs:
        return
    of_runs = [relation for relation in needed if relation.is_run_summary]
    with store.stage() as stage:
        _carry_forward(store, catalog, stage, runs)
        with log.held(store) as state:
            stored = by_run(Manifest(store, state).of_runs(runs))
            lacking = [
                entry for run in stored.values() for entry in run if not _has(entry.summaries, catalog.of_traces())
            ]
            for portion in batches.in_portions([entry] for entry in lacking):
                adopt(store, stage, portion, batches.summarised(store, catalog, stage, portion, (), compute))
        if of_runs:
            _summarise_runs(store, catalog, stage, runs, of_runs, compute)


def adopt(store: Store, stage: Path, old: Sequence[Entry], new: Sequence[Entry], is_urgent: bool = False) -> None:
    """Commit a new batch, for those of its traces that have not been changed or removed meanwhile."""
    computed_from = {entry.trace_id: (entry.gen, entry.batch, entry.is_pruned) for entry in old}

    def edit(manifest: Manifest) -> None:
        manifest.load(trace_key(entry.trace_id) for entry in new)
        for entry in new:
            current = manifest.get(entry.trace_id)
            if current and (current.gen, current.batch, current.is_pruned) == computed_from[entry.trace_id]:
                manifest.put(replace(current, **{name: getattr(entry, name) for name in OF_BATCH}))

    commit(store, edit, stage, is_urgent)


def _carry_forward(store: Store, catalog: Catalog, stage: Path, runs: Collection[str]) -> None:
    with log.held(store) as state:
        pruned = by_run(entry for entry in Manifest(store, state).of_runs(runs) if entry.is_pruned)
        for portion in batches.in_portions(run for run in pruned.values() if is_behind(catalog, run)):
            adopt(store, stage, portion, carried_forward(store, catalog, stage, portion))


def _summarise_runs(
    store: Store, catalog: Catalog, stage: Path, runs: Collection[str], needed: list[Relation], compute: Compute
) -> None:
    with log.held(store) as state:
        lacking = [
            run
            for run in by_run(Manifest(store, state).of_runs(runs)).values()
            if not _has([stem for entry in run for stem in entry.run_summaries], needed)
            and all(_has(entry.summaries, catalog.of_traces()) for entry in run)
        ]
        # The built-in ones go together, as they share most of their work.
        wanted = [summary for summary in catalog.of_runs() if summary in needed or summary.topic != OWN_TOPIC]
        # Beside a run that has its events, a pruned one would be computed too, from nothing.
        apart = ([run for run in lacking if any(e.is_pruned for e in run) == is_pruned] for is_pruned in (False, True))
        for portion in itertools.chain.from_iterable(map(batches.in_portions, apart)):
            adopt(store, stage, portion, batches.runs_summarised(store, catalog, stage, portion, wanted, compute))


def _has(stems: Collection[str], relations: Iterable[Relation]) -> bool:
    return all(relation.stem in stems for relation in relations)
