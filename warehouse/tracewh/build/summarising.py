"""Compute summaries into a new batch in a stage. Each function returns the entries that name that batch."""

from __future__ import annotations

import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
from msgspec.structs import replace

from tracewh.build.batch import Compute, Task, compute_here
from tracewh.build.runner import Build, Keeper
from tracewh.catalog import Catalog, Relation
from tracewh.catalog.model import OWN_TOPIC
from tracewh.store import batches
from tracewh.store import connection as db
from tracewh.store.entries import Entry, by_run, holder_of, members_of, new_id
from tracewh.store.interface import Store


def summarised(
    store: Store,
    catalog: Catalog,
    stage: Path,
    entries: Sequence[Entry],
    whole_runs: Collection[str],
    compute: Compute = compute_here,
) -> list[Entry]:
    """Compute all the summaries of these traces, and of those runs whose traces are all among them."""
    assert not any(entry.is_pruned for entry in entries)
    wanted = [*catalog.of_traces(), *catalog.stored_as("detail"), *(catalog.of_runs() if whole_runs else [])]
    try:
        return _written(store, catalog, stage, entries, _with_all(catalog, entries, whole_runs), wanted, compute)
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
    compute: Compute = compute_here,
) -> list[Entry]:
    """Compute these summaries of whole runs, from their traces' stored ones. One entry of each run gets a new batch.

    The details that span a run are computed with them, as those may be of a time when the run had other traces.
    """
    names = [relation.name for relation in wanted if relation.topic != OWN_TOPIC]
    details = [r for r in catalog.under(names, names) if r.is_run_detail]
    anchored = _anchored([_with_details(entry, details) for entry in entries], by_run(entries), wanted, new_id())
    return _written(store, catalog, stage, entries, anchored, [*details, *wanted], compute)


@contextmanager
def unstored(
    store: Store, catalog: Catalog, stage: Path, entries: Sequence[Entry], wanted: Collection[str]
) -> Iterator[db.Connection]:
    """A connection that has these relations for whole runs in the stage. Nothing else is built, and nothing kept."""
    entries = _with_all(catalog, entries, by_run(entries))
    task = Task(store, catalog, entries, catalog.stored_as("gathered"), stage, stage / entries[0].batch_folder, ())
    task.out.mkdir(parents=True)
    compute_here(task)
    with closing(task.connect()) as connection:
        Build(connection, catalog, entries, task.locate, Keeper()).run(wanted, catalog.built())
        yield connection


def _with_all(catalog: Catalog, entries: Sequence[Entry], whole_runs: Collection[str]) -> list[Entry]:
    """They name a new batch with all their summaries."""
    batch, of_traces = new_id(), catalog.of_traces()
    trusted = (entry if entry.has_checksums else entry.without_summaries() for entry in entries)
    renewed = [replace(e, batch=batch, summaries=_with(e.summaries, of_traces), has_checksums=True) for e in trusted]
    renewed = [_with_details(entry, _details_due(catalog, entry, entry.run in whole_runs)) for entry in renewed]
    return _anchored(renewed, whole_runs, catalog.of_runs() if whole_runs else [], batch)


def _details_due(catalog: Catalog, entry: Entry, is_run_whole: bool) -> list[Relation]:
    """One that is stored stays, as it may have been computed with more of the run than is here."""
    return [detail for detail in catalog.stored_as("detail") if is_run_whole or not entry.file_with(detail)]


def _with_details(entry: Entry, details: Sequence[Relation]) -> Entry:
    """It names a new file for each, in the place of any that it had."""
    families = tuple(f"{detail.family}-" for detail in details)
    kept = [name for name in entry.details if not name.startswith(families)]
    return replace(entry, details=sorted([*kept, *(f"{detail.stem}-{secrets.token_hex(4)}" for detail in details)]))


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
    details = {file for entry in new for file in entry.detail_files} - {file for e in old for file in e.detail_files}
    compute(Task(store, catalog, new, wanted, stage, out, details))
    sealed = {entry.trace_id: entry for entry in batches.sealed(stage, moving)}
    return [sealed.get(entry.trace_id, entry) for entry in new if entry != before[entry.trace_id]]
