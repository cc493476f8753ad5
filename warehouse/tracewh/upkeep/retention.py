"""Choose old runs, and drop their events."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from tracewh.build.catch_up import has_own_summaries
from tracewh.build.portions import in_portions
from tracewh.catalog import Catalog
from tracewh.catalog.model import family_of
from tracewh.catalog.storage_sql import has_labels
from tracewh.derive.options import DeriveOptions
from tracewh.errors import TracewhError, UsageError
from tracewh.names import nearest
from tracewh.sessions import reading
from tracewh.store import batches, log, pruned
from tracewh.store.adopting import adopt_whole
from tracewh.store.entries import Entry, by_run, holder_of, is_pruned, members_of
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.store.tidy import tidy
from tracewh.upkeep import damage
from tracewh.upkeep.refresh import Renewal

TRIES = 3


@dataclass
class Freed:
    """What `remove` or `prune` deleted, or would delete."""

    trace_ids: list[str] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)
    bytes: int = 0

    def add(self, entries: Sequence[Entry], sizes: Mapping[str, int]) -> None:
        self.trace_ids += [entry.trace_id for entry in entries]
        self.runs = sorted({*self.runs, *by_run(entries)})
        self.bytes += sum(sizes.get(entry.folder, 0) for entry in entries)


def folder_sizes(store: Store, folders: Iterable[str]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for file in store.listed(*set(folders)):
        sizes[file.folder] = sizes.get(file.folder, 0) + file.size
    return sizes


def selected(store: Store, catalog: Catalog, before: datetime | None, where: Mapping[str, str]) -> list[str]:
    """The runs from before that time which have these labels."""
    with reading.session(store, catalog, reading.Scope(None, ())) as connection:
        known = [key for (key,) in connection.execute("SELECT DISTINCT unnest(map_keys(labels)) FROM runs").fetchall()]
        if unknown := next((key for key in where if key not in known), None):
            raise UsageError(f"no run has a label {unknown}{nearest(unknown, known) or '; see `tracewh runs`'}")
        is_chosen = f"coalesce(time < $1::TIMESTAMP, true) AND {has_labels(where)}"
        query = f"SELECT run FROM runs WHERE {is_chosen} ORDER BY time, run"
        return [run for (run,) in connection.execute(query, [before]).fetchall()]


def prune(store: Store, catalog: Catalog, runs: Sequence[str], dry_run: bool) -> Freed:
    """A run keeps its events unless all its summaries are stored and match their checksums."""
    freed, entries = Freed(), _with_events(store, runs)
    sizes = folder_sizes(store, (entry.folder for entry in entries if not entry.is_pruned))
    if dry_run:
        freed.add([entry for entry in entries if not entry.is_pruned], sizes)
        return freed
    renewal = Renewal(store, catalog, DeriveOptions())
    for portion in in_portions(by_run(entries).values()):
        for attempt in range(TRIES):  # another writer may change a run meanwhile
            if names := list(by_run(_with_events(store, list(by_run(portion))))):
                work = partial(_prune_runs, store, catalog, names, renewal if attempt else None)
                freed.add(reading.again_if_gone(work), sizes)
        tidy(store)
    if kept := sorted(by_run(_with_events(store, runs))):
        cause = renewal.lost[0] if renewal.lost else f"not all summaries of run {kept[0]} could be computed"
        raise TracewhError(
            f"{cause}, so it keeps its events; see `tracewh verify`. "
            f"Runs that were pruned: {len(freed.runs):,}; that were not: {len(kept):,}"
        )
    return freed


def _with_events(store: Store, runs: Sequence[str]) -> list[Entry]:
    """The entries of those of these runs that have any."""
    with log.held(store) as state:
        found = by_run(Manifest(state).of_runs(runs)).values()
    return [entry for run in found if not all(entry.is_pruned for entry in run) for entry in run]


def _prune_runs(store: Store, catalog: Catalog, names: list[str], renewal: Renewal | None) -> list[Entry]:
    """Those that are ready, after a renewal if one is given. Returns the traces that were pruned."""
    if renewal:
        renewal.renew(names)
    with log.held(store) as state, store.stage() as stage:
        entries = Manifest(state).of_runs(names)
        damaged = damage.inspect(store, entries, with_folders=False)
        ready = [run for run in by_run(entries).values() if _is_ready(catalog, run, damaged)]
        # They move to a batch of their own, whose copy of the entries says that they are pruned.
        pairs = [(entry, _pruned(catalog, entry, run)) for run in ready for entry in run if not entry.is_pruned]
        if not pairs:
            return []
        moves = [move for old, new in pairs for move in batches.moves_of(store, old, new)]
        written = batches.written(stage, [new for _, new in pairs], moves)
        done = adopt_whole(store, stage, [entry for run in ready for entry in run], written)
    return [old for old, _ in pairs if old.run in done]


def _is_ready(catalog: Catalog, run: Sequence[Entry], damaged: Mapping[str, damage.Damage]) -> bool:
    with_events = [entry for entry in run if not entry.is_pruned]
    if any(entry.trace_id in damaged or not has_own_summaries(catalog, entry) for entry in with_events):
        return False
    return is_pruned(run) or all(relation.stem in holder_of(run).run_summaries for relation in catalog.of_runs())


def _pruned(catalog: Catalog, entry: Entry, run: Sequence[Entry]) -> Entry:
    """With today's summaries, and any that only another release or a view that is broken for now has."""
    today = {relation.family: relation.stem for relation in catalog.stored_as("gathered", "summary")}
    stems = [stem for stem in (*entry.summaries, *entry.run_summaries) if today.get(family_of(stem), stem) == stem]
    members = members_of([replace(other, is_pruned=True) for other in run], ()) if entry.run_summaries else ""
    return replace(pruned.with_only(entry, stems), is_pruned=True, tables=[], members=members, lost=holder_of(run).lost)
