"""Compute and commit the summaries that traces and runs lack.

They lack them when a definition has changed, when another release wrote them, and when a run's ranks are still
arriving. It only adds, so a command that reads may do it too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from tracewh.build import batch, summarising
from tracewh.build.batch import Compute
from tracewh.build.portions import in_portions
from tracewh.catalog import Catalog, Relation
from tracewh.catalog.model import OWN_TOPIC
from tracewh.store import log, pruned
from tracewh.store.adopting import adopt, adopt_runs
from tracewh.store.entries import Entry, by_run, holder_of, is_pruned
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.store.tidy import if_possible, tidy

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


def has_own_summaries(catalog: Catalog, entry: Entry) -> bool:
    """Rows without a checksum do not count, as they are cheaper to compute again than to trust."""
    has_details = entry.is_pruned or all(map(entry.file_with, catalog.stored_as("detail")))
    return entry.has_checksums and has_details and all(r.stem in entry.summaries for r in catalog.of_traces())


def finish(
    store: Store,
    catalog: Catalog,
    runs: Collection[str],
    arrived: Mapping[str, int] | None = None,
    compute: Compute = batch.compute_here,
) -> None:
    """End a command that has changed these runs. If so many traces have only `arrived` in each, more may follow."""
    tidy(store)
    with if_possible():
        with log.held(store) as state:
            members = by_run(Manifest(state).of_runs(runs))
        lacking = {name: run for name, run in members.items() if not any(entry.run_summaries for entry in run)}
        due = [name for name, run in lacking.items() if arrived is None or is_due(run, arrived[name])]
        catch_up(store, catalog, due, catalog.of_runs(), compute)


def catch_up(
    store: Store,
    catalog: Catalog,
    runs: Collection[str],
    needed: Iterable[Relation],
    compute: Compute = batch.compute_here,
) -> None:
    """Give these runs' traces all their summaries, and the runs those of theirs that are among `needed`."""
    if not runs:
        return
    of_runs = [relation for relation in needed if relation.is_run_summary]
    with store.stage() as stage:
        with log.held(store) as state:
            entries = Manifest(state).of_runs(runs)
            for portion in in_portions(run for run in by_run(entries).values() if pruned.is_behind(catalog, run)):
                adopt(store, stage, portion, pruned.carried_forward(store, catalog, stage, portion))
            lacking = [entry for entry in entries if not entry.is_pruned and not has_own_summaries(catalog, entry)]
            for portion in in_portions([entry] for entry in lacking):
                adopt(store, stage, portion, summarising.summarised(store, catalog, stage, portion, (), compute))
        if of_runs:
            _summarise_runs(store, catalog, stage, runs, of_runs, compute)


def _summarise_runs(
    store: Store, catalog: Catalog, stage: Path, runs: Collection[str], needed: list[Relation], compute: Compute
) -> None:
    # The built-in ones go together, as they share most of their work.
    useful = [summary for summary in catalog.of_runs() if summary in needed or summary.topic != OWN_TOPIC]
    with log.held(store) as state:
        alike: defaultdict[tuple[bool, frozenset[str]], list[list[Entry]]] = defaultdict(list)
        for run in by_run(Manifest(state).of_runs(runs)).values():
            stored = frozenset(holder_of(run).run_summaries)
            # A pruned run that is not behind has all that takes events, so none of that is computed from nothing.
            is_ready = all(has_own_summaries(catalog, entry) for entry in run) and not pruned.is_behind(catalog, run)
            if is_ready and any(summary.stem not in stored for summary in needed):
                alike[is_pruned(run), stored].append(run)
        for (_, stored), group in alike.items():
            wanted = [summary for summary in useful if summary.stem not in stored]
            for portion in in_portions(group):
                new = summarising.runs_summarised(store, catalog, stage, portion, wanted, compute)
                adopt_runs(store, stage, portion, new)
