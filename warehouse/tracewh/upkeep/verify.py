"""Check that every file is as it was written, that the log names them all, and that the summaries follow from them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from tracewh.build.portions import in_portions
from tracewh.catalog import Catalog
from tracewh.catalog.model import family_of
from tracewh.errors import DamageError
from tracewh.sessions import shell_views
from tracewh.store import batches, log
from tracewh.store.entries import Entry, by_run
from tracewh.store.interface import GoneError, Store
from tracewh.store.manifest import Manifest
from tracewh.upkeep import damage, mend, recompute, relist
from tracewh.upkeep.damage import Damage
from tracewh.upkeep.refresh import RUNS_AT_ONCE
from tracewh.upkeep.retention import folder_sizes


@dataclass(frozen=True)
class Problem:
    run: str | None
    trace_id: str | None
    problem: str
    is_lost: bool
    """Whether it takes `verify --set-aside`. Anything else is mended by a refresh."""


@dataclass
class Verified:
    traces: int
    problems: list[Problem]
    """As they were found, before any repair."""
    set_aside: list[str] = field(default_factory=list)
    """The traces that a repair took out of use."""
    mended: list[str] = field(default_factory=list)
    """What else it did."""
    lost: list[str] = field(default_factory=list)
    """What it could not bring back."""
    remaining: list[Problem] = field(default_factory=list)
    """The problems that are still there after it."""
    not_recomputed: int = 0
    """Traces that do not fit in a bucket's cache. Only their checksums were checked."""

    @property
    def ok(self) -> bool:
        return not self.problems


def verify(store: Store, catalog: Catalog, recomputes: bool = True) -> Verified:
    """Writes nothing to the warehouse."""
    if faults := mend.log_faults(store):
        return Verified(0, [Problem(None, None, f"{fault.name} {fault.what}", True) for fault in faults])
    shell_faults = shell_views.faults(store, catalog)
    found = Verified(0, [Problem(None, None, f"{name} is missing or damaged", False) for name in shell_faults])
    unlisted, strays = _unlisted(store)
    found.problems += [*unlisted.values(), *strays]
    for portion in _portions(store):
        damaged = damage.inspect(store, portion)
        problems = [p for e in portion if e.trace_id in damaged for p in _of_trace(e, damaged[e.trace_id])]
        if recomputes:
            problems += _of_summaries(store, catalog, portion, damaged, found)
        found.traces += len(portion)
        found.problems += (problem for problem in problems if problem.trace_id not in unlisted)
    return found


def _portions(store: Store) -> Iterator[list[Entry]]:
    """Of whole runs, in the order of their batches, so that a batch is read few times."""
    with log.held(store) as state:
        names = list(dict.fromkeys(Manifest(state).stored_columns("batch").sort_by("batch")["run"].to_pylist()))
    for start in range(0, len(names), RUNS_AT_ONCE):
        with log.held(store) as state:
            runs = by_run(Manifest(state).of_runs(names[start : start + RUNS_AT_ONCE]))
        yield from in_portions(runs.values())


def _unlisted(store: Store) -> tuple[dict[str, Problem], list[Problem]]:
    """The traces that a repair would bring back, and the folders that would still be left over."""
    strays = relist.strays(store)
    with log.held(store) as state:
        entries = relist.put_back(store, Manifest(state), strays)
    lost = {
        e.trace_id: Problem(e.run, e.trace_id, "its files are there, but the log does not name them", False)
        for e in entries
    }
    others = strays.folders - {folder for entry in entries for folder in entry.folders}
    return lost, [
        Problem(None, None, f"{folder} is there, but the log does not name it", True) for folder in sorted(others)
    ]


def _of_trace(entry: Entry, found: Damage) -> Iterator[Problem]:
    def problem(what: str, is_lost: bool) -> Problem:
        return Problem(entry.run, entry.trace_id, what, is_lost)

    if found.in_folder:
        yield problem(found.in_folder, bool(found.facts))
    if found.stems:
        names = ", ".join(sorted(set(map(family_of, found.stems))))
        what = "all its summaries" if found.stems == set(entry.batch_stems) else names
        is_irreplaceable = entry.is_pruned and bool(found.stems - set(entry.remade))
        yield problem(f"{'it was pruned; ' * entry.is_pruned}missing or damaged: {what}", is_irreplaceable)
    elif found.lacks_entries:
        yield problem(f"{entry.batch_folder}/{batches.ENTRIES_FILE} is missing or damaged", False)


def _of_summaries(
    store: Store, catalog: Catalog, entries: list[Entry], damaged: dict[str, Damage], found: Verified
) -> Iterator[Problem]:
    """Of the traces that have their events, and whose files match their checksums."""
    sound = [entry for entry in entries if not entry.is_pruned and entry.trace_id not in damaged]
    runs = by_run(entries)
    sizes = folder_sizes(store, (folder for entry in sound for folder in entry.folders))
    for part, size in _parts_that_fit(sound, sizes, store.room()):
        if size > store.room():
            found.not_recomputed += len(part)
            continue
        store.make_room(size)
        whole = [name for name, own in by_run(part).items() if len(own) == len(runs[name])]
        # Their checksums have just been checked, so a file that is gone was cleared away by another writer.
        with suppress(GoneError, DamageError), log.held(store):
            wrong = recompute.wrong_summaries(store, catalog, part, whole)
            for entry in (entry for entry in part if entry.trace_id in wrong):
                what = f"its stored rows do not follow from its events in {', '.join(wrong[entry.trace_id])}"
                yield Problem(entry.run, entry.trace_id, what, False)


def _parts_that_fit(entries: list[Entry], sizes: dict[str, int], room: float) -> Iterator[tuple[list[Entry], int]]:
    """All together, else some runs at a time, else some traces at a time; each with the size of its files."""
    size = sum(sizes.get(folder, 0) for folder in {folder for entry in entries for folder in entry.folders})
    if len(entries) > 1 and size > room:
        runs = list(by_run(entries).values())
        groups = runs if len(runs) > 1 else [[entry] for entry in entries]
        for half in (groups[: len(groups) // 2], groups[len(groups) // 2 :]):
            yield from _parts_that_fit([entry for group in half for entry in group], sizes, room)
    elif entries:
        yield entries, size
