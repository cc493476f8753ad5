"""Compute summaries into a new batch in a stage. Each function returns the entries that name that batch."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import duckdb
from msgspec.structs import replace

from tracewh.catalog import Catalog, Relation
from tracewh.store import batches, summaries
from tracewh.store.entries import Entry, by_run, holder_of, members_of, new_id
from tracewh.store.interface import Store
from tracewh.store.summaries import Compute


def summarised(
    store: Store,
    catalog: Catalog,
    stage: Path,
    entries: Sequence[Entry],
    whole_runs: Collection[str],
    compute: Compute = summaries.compute,
) -> list[Entry]:
    """Compute all the summaries of these traces, and of those runs whose traces are all among them."""
    assert not any(entry.is_pruned for entry in entries)
    of_traces, of_runs = catalog.of_traces(), catalog.of_runs() if whole_runs else []
    batch = new_id()
    trusted = (entry if entry.has_checksums else entry.without_summaries() for entry in entries)
    renewed = [replace(e, batch=batch, summaries=_with(e.summaries, of_traces), has_checksums=True) for e in trusted]
    try:
        anchored = _anchored(renewed, whole_runs, of_runs, batch)
        return _written(store, catalog, stage, entries, anchored, of_traces + of_runs, compute)
    except duckdb.DataError:
        if not whole_runs:
            raise
    # A run's summary, above all a user's own, can wait, and fail when it is asked for.
    return summarised(store, catalog, stage, entries, (), compute)


def runs_summarised(
    store: Store,
    catalog: Catalog,
    stage: Path,
    entries: Sequence[Entry],
    wanted: list[Relation],
    compute: Compute = summaries.compute,
) -> list[Entry]:
    """Compute these summaries of whole runs, from their traces' stored ones. One entry of each run changes."""
    anchored = _anchored(entries, by_run(entries), wanted, new_id())
    return _written(store, catalog, stage, entries, anchored, wanted, compute)


def _with(stems: list[str], relations: Iterable[Relation]) -> list[str]:
    """Another release's summaries are kept beside these."""
    return sorted({*stems, *(relation.stem for relation in relations)})


def _anchored(entries: Sequence[Entry], runs: Collection[str], wanted: list[Relation], batch: int) -> list[Entry]:
    """One trace of each of these runs holds the run's summaries."""
    result = []
    for name, run in by_run(entries).items():
        holder = holder_of(run)
        if name in runs:
            stems = _with(holder.run_summaries, wanted)
            remade = _with(holder.remade, wanted) if holder.is_pruned else []
            renewed = replace(holder, batch=batch, run_summaries=stems, members=members_of(run, stems), remade=remade)
        else:
            renewed = replace(holder, run_summaries=[], members="") if wanted else holder
        result += [renewed if entry is holder else entry for entry in run]
    return result


def _written(
    store: Store,
    catalog: Catalog,
    stage: Path,
    old: Sequence[Entry],
    new: list[Entry],
    wanted: list[Relation],
    compute: Compute,
) -> list[Entry]:
    before = {entry.trace_id: entry for entry in old}
    moving = [entry for entry in new if entry.batch != before[entry.trace_id].batch]
    out, computed = stage / moving[0].batch_folder, {relation.stem for relation in wanted}
    batches.write_rows(out, [move for e in moving for move in batches.moves_of(store, before[e.trace_id], e, computed)])
    compute(summaries.Task(store, catalog, new, wanted, stage, out))
    return batches.sealed(stage, moving)
