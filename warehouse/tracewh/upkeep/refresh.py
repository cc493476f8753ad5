"""Make again all that follows from the stored facts, and if asked, the facts from their sources."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tracewh import versions
from tracewh.build import summarising
from tracewh.build.catch_up import catch_up
from tracewh.build.portions import in_portions
from tracewh.catalog import Catalog
from tracewh.derive.classes import KernelRules
from tracewh.derive.options import DeriveOptions
from tracewh.errors import TracewhError
from tracewh.ingest.generation import Workshop, in_parallel
from tracewh.ingest.report import LeftOut
from tracewh.sessions import reading, shell_views
from tracewh.store import erasing, log, said
from tracewh.store.commit import commit
from tracewh.store.entries import Entry, by_run, is_pruned, trace_key
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.store.tidy import if_possible, tidy
from tracewh.store.trace_files import facts_folder
from tracewh.upkeep import damage, pruned_upkeep
from tracewh.upkeep import reread as sources
from tracewh.upkeep.damage import Damage
from tracewh.upkeep.relist import relist

RUNS_AT_ONCE = 2000


@dataclass
class Refreshed:
    traces: int = 0
    reclassified: int = 0
    """Traces whose kernels were classed by other rules than today's."""
    relisted: int = 0
    """Traces that the log had lost. They are back, with the run and labels that their batch remembers."""
    derived: int = 0
    """Traces that were derived again from their stored facts."""
    reread: int = 0
    """Traces that were read again from their sources."""
    not_reread: list[LeftOut] = field(default_factory=list)
    """Sources that could not be. Their traces stay."""


def refresh(
    store: Store, catalog: Catalog, runs: Sequence[str] | None, options: DeriveOptions, reread: bool
) -> Refreshed:
    work = Renewal(store, catalog, options)
    work.done.relisted = len(relist(store))
    with reading.session(store, catalog, reading.Scope(runs, ["stale_traces"], may_be_pruned=True)) as connection:
        names = [run for (run,) in connection.execute("SELECT run FROM runs ORDER BY time").fetchall()]
        query = "SELECT trace_id, list(what) FROM stale_traces WHERE list_contains($1, what) GROUP BY trace_id"
        stale = dict(connection.execute(query, [list(versions.DERIVATIONS)]).fetchall())
    work.done.reclassified = sum("classes" in what for what in stale.values())
    for start in range(0, len(names), RUNS_AT_ONCE):
        work.renew(names[start : start + RUNS_AT_ONCE], stale, reread)
    errors = erasing.erase(store)
    tidy(store)
    shell_views.install(store, catalog)
    if work.lost or (errors and runs is None):
        cause = work.lost[0] if work.lost else errors[0].partition(";")[0]
        raise TracewhError(f"{cause}; see `tracewh verify --set-aside`. The other traces were refreshed")
    return work.done


class Renewal:
    def __init__(self, store: Store, catalog: Catalog, options: DeriveOptions) -> None:
        self._store, self._catalog, self._options = store, catalog, options
        self.done = Refreshed()
        self.lost: list[str] = []
        """Why some traces were left as they are."""
        self._damaged_runs: set[str] = set()

    def renew(self, runs: Sequence[str], stale: Collection[str] = (), reread: bool = False) -> None:
        """Compute all these runs' summaries afresh. Traces that are `stale`, or damaged, are derived again first."""
        stored = self._entries(runs)
        self.done.traces += len(stored)
        entries = [entry for entry in stored if not entry.is_pruned]
        if reread:
            read, left_out = sources.reread(self._store, self._catalog, entries, self._options)
            self.done.reread += len(read)
            self.done.not_reread += left_out
            entries = [entry for entry in entries if entry.trace_id not in read]
        for portion in in_portions(by_run(entries).values()):
            sound, mendable = self._without_damaged_runs(portion)
            for piece in in_portions(_pieces_of_runs(sound)):
                reading.again_if_gone(partial(self._renew_portion, piece, {*stale, *mendable}))
                tidy(self._store)
        for portion in in_portions(run for run in by_run(stored).values() if is_pruned(run)):
            reading.again_if_gone(partial(self._renew_pruned, list(by_run(portion))))
        # One damaged run must not keep the others from their summaries.
        with if_possible():
            catch_up(self._store, self._catalog, set(runs) - self._damaged_runs, self._catalog.of_runs())

    def _without_damaged_runs(self, entries: list[Entry]) -> tuple[list[Entry], set[str]]:
        """Their summaries could not be computed again, so they stay. Also gives the traces to mend by deriving them."""
        damaged = damage.inspect(self._store, entries)
        for entry in (entry for entry in entries if damaged.get(entry.trace_id, Damage()).facts):
            self._note_loss(entry, damaged[entry.trace_id].in_folder)
        mendable = {trace_id for trace_id, found in damaged.items() if found.derived}
        return [entry for entry in entries if entry.run not in self._damaged_runs], mendable

    def _entries(self, runs: Sequence[str]) -> list[Entry]:
        with log.held(self._store) as state:
            return Manifest(state).of_runs(runs)

    def _renew_portion(self, portion: list[Entry], stale: Collection[str]) -> None:
        with log.held(self._store) as state, self._store.stage() as stage:
            manifest = Manifest(state)
            manifest.load(trace_key(entry.trace_id) for entry in portion)
            old = [now for entry in portion if (now := manifest.get(entry.trace_id)) and not now.is_pruned]
            sound, tasks = self._sorted_out(old, stale)
            workshop = Workshop(stage, self._catalog, KernelRules.load(self._store.root))
            if new := [*sound, *(staged.entry for staged in in_parallel(workshop.again, tasks))]:
                self._recommit(stage, old, new)
        self.done.derived += len(tasks)

    def _sorted_out(self, entries: list[Entry], stale: Collection[str]) -> tuple[list[Entry], list[tuple[Entry, Path]]]:
        """Those whose files can stay, and those to derive again."""
        sound, tasks = [], []
        for entry in entries:
            options = self._options.over(entry.options)
            if entry.trace_id in stale or options != entry.options:
                tasks.append((replace(entry, options=options), facts_folder(self._store, entry.folder)))
            else:
                sound.append(entry)
        return sound, tasks

    def _recommit(self, stage: Path, old: Sequence[Entry], new: Sequence[Entry]) -> None:
        """Summarise the new entries afresh, and put them in the place of the old."""
        stored = by_run(self._entries(list(by_run(new))))
        whole = [name for name, run in by_run(new).items() if len(run) == len(stored.get(name, ()))]
        bare = [entry.without_summaries() for entry in new]
        summarised = summarising.summarised(self._store, self._catalog, stage, bare, whole)
        # Details have a dash in their names. Another release, or a writer that lost a race, may have left some.
        files = (file.name for file in self._store.listed(*(entry.folder for entry in old)))
        strays = [name for name in files if "-" in name.rpartition("/")[2]]
        generations = {entry.trace_id: entry.gen for entry in old}

        def edit(manifest: Manifest) -> None:
            manifest.load(trace_key(entry.trace_id) for entry in summarised)
            for entry in summarised:
                now = manifest.get(entry.trace_id)
                if now and now.gen == generations[entry.trace_id] and not now.is_pruned:
                    manifest.put(said.restated(now, said.with_words_of(entry, now)))

        commit(self._store, edit, stage, is_urgent=True, strays=strays)

    def _renew_pruned(self, names: list[str]) -> None:
        entries = self._entries(names)
        damaged = damage.inspect(self._store, [entry for entry in entries if entry.is_pruned])
        due = []
        for run in by_run(entries).values():
            if lost := next((entry for entry in run if pruned_upkeep.damaged_originals(entry, damaged)), None):
                self._note_loss(lost, "it was pruned, and its summaries cannot be computed again")
            elif any(e.is_pruned and (e.trace_id in damaged or pruned_upkeep.may_hold_secrets(e)) for e in run):
                due += run
        if due:
            pruned_upkeep.rewrite(self._store, self._catalog, due, damaged)

    def _note_loss(self, entry: Entry, what: str) -> None:
        self._damaged_runs.add(entry.run)
        self.lost.append(f"trace {entry.trace_id} of run {entry.run} is damaged: {what}")


def _pieces_of_runs(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Whole runs, but a large one in pieces."""
    return itertools.chain.from_iterable(in_portions([e] for e in run) for run in by_run(entries).values())
