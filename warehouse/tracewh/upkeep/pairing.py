"""For a copy: find each of the source's traces in the target, and the run that it belongs in there."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from tracewh.ingest.known import Known, keys_near
from tracewh.store import said
from tracewh.store.entries import SHORTEST_ID, Entry, by_run, trace_key
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.store.trace_files import record_folder


@dataclass
class Pair:
    source: Entry
    stored: Entry | None
    """The target's entry of the same trace."""
    wins: said.Wins
    superseded: list[Entry] = field(default_factory=list)
    """Traces of the target whose place it takes, such as a cut-off copy."""

    @property
    def counterpart(self) -> Entry | None:
        return self.stored or next(iter(self.superseded), None)

    @property
    def was_moved_there(self) -> bool:
        """Whether the target has it in another run, and that word counts."""
        ours = self.counterpart
        return ours is not None and ours.run != self.source.run and not self.wins(self.source, ours, "run")


class Sides:
    """One state of the source, and one of the target."""

    def __init__(self, source: Store, theirs: Manifest, target: Store, ours: Manifest, is_copy: bool) -> None:
        self._wins = said.wins_in_copy if is_copy else said.wins_elsewhere
        self.theirs, self.ours = theirs, ours
        self._in_source = Known(theirs, lambda folder: record_folder(source, folder))
        self._in_target = Known(ours, lambda folder: record_folder(target, folder))

    def linked(self, runs: Collection[str], waiting: Collection[str]) -> tuple[list[Pair], list[Entry]]:
        """The pairs of these runs, and the entries of the target's runs that they touch.

        A waiting run of the source that has a trace in one of those joins in, so that one commit settles both.
        """
        names = set(runs)
        while True:
            pairs = self._pairs(self.theirs.of_runs(sorted(names)))
            touched = {entry.run for pair in pairs for entry in (*filter(None, [pair.stored]), *pair.superseded)}
            stored = self.ours.of_runs(names | touched)
            self.theirs.load(trace_key(entry.trace_id) for entry in stored)
            more = {found.run for e in stored if (found := self.theirs.get(e.trace_id)) and found.run in waiting}
            if more <= names:
                return pairs, stored
            names |= more

    def _pairs(self, entries: Sequence[Entry]) -> list[Pair]:
        self.ours.load(trace_key(trace_id) for entry in entries for trace_id in (entry.trace_id, *entry.replaces))
        pairs = {entry.trace_id: Pair(entry, self.ours.get(entry.trace_id), self._wins) for entry in entries}
        homes = {pair.stored.run for pair in pairs.values() if pair.stored} | set(by_run(entries))
        replaced = (self.ours.get(trace_id) for entry in entries for trace_id in entry.replaces)
        candidates = [*filter(None, replaced), *self.ours.of_runs(homes), *self.ours.find("partial", True)]
        self.theirs.load(trace_key(entry.trace_id) for entry in candidates)
        only_there = {entry.trace_id: entry for entry in candidates if not self.theirs.get(entry.trace_id)}
        self.theirs.load(
            key for e in only_there.values() for key in (("replaces", e.trace_id), *keys_near(e.origin, ()))
        )
        for entry in only_there.values():
            if successor := next(
                (pairs[e.trace_id] for e in self._successors(entry, pairs) if e.trace_id in pairs), None
            ):
                successor.superseded.append(entry)
        new = [pair.source for pair in pairs.values() if not pair.counterpart]
        self.ours.load(key for entry in new for key in (("replaces", entry.trace_id), *keys_near(entry.origin, ())))
        outdated = {entry.trace_id for entry in new if self._is_outdated(entry)}
        return [pair for trace_id, pair in pairs.items() if trace_id not in outdated]

    def _successors(self, entry: Entry, pairs: dict[str, Pair]) -> list[Entry]:
        """The source's traces that have taken the place of one that only the target has."""
        if said_so := self.theirs.find("replaces", entry.trace_id):
            return said_so
        # Version 0.1 did not note what a trace replaced, and two warehouses may each have ingested a copy.
        covering = [other for other in self._in_source.covering(entry.origin) if other.trace_id not in entry.replaces]
        if covering := [other for other in covering if not self._covers(entry, other)]:
            return sorted(covering, key=lambda other: other.rank != entry.rank)
        return _completions(entry, pairs.values()) if entry.origin.partial_bytes else []

    def _covers(self, ours: Entry, theirs: Entry) -> bool:
        return any(other.trace_id == ours.trace_id for other in self._in_target.covering(theirs.origin))

    def _is_outdated(self, entry: Entry) -> bool:
        """Whether the target has a trace that took this one's place, as when a backup is copied back."""
        later = [*self.ours.find("replaces", entry.trace_id), *self._in_target.covering(entry.origin)]
        self.theirs.load(trace_key(other.trace_id) for other in later)
        return any(not self.theirs.get(other.trace_id) or entry.trace_id in other.replaces for other in later)


def _completions(cut_off: Entry, pairs: Collection[Pair]) -> list[Entry]:
    """Whole traces from its file or of its rank, in the run that it is in."""
    runs = {pair.source.run for pair in pairs if pair.stored and pair.stored.run == cut_off.run}
    return [
        whole
        for whole in (pair.source for pair in pairs if not pair.source.origin.partial_bytes)
        if (whole.run in runs or (whole.run, whole.time) == (cut_off.run, cut_off.time))
        and whole.format == cut_off.format
        and (whole.origin.source == cut_off.origin.source or whole.rank == cut_off.rank is not None)
    ]


def placed(pairs: Sequence[Pair], stored: Sequence[Entry]) -> dict[str, Entry]:
    """By trace: each pair's entry with the later of what was said on both sides, in its run in the target.

    A trace that only the target has is among them if its whole run is renamed.
    """
    runs = defaultdict(list)
    for pair in pairs:
        runs[pair.source.run].append(pair)
    companions = _companions(pairs, stored)
    leaving = {entry.trace_id for pair in pairs for entry in pair.superseded}
    leaving |= {p.source.trace_id for p in pairs if p.stored and p.stored.run != p.source.run and not p.was_moved_there}
    leaving |= {entry.trace_id for own in companions.values() for entry in own}
    taken = {entry.run for entry in stored if entry.trace_id not in leaving}
    result = {}
    for name, run in runs.items():
        home = _home(name, run, taken)
        for pair in run:
            ours = pair.counterpart
            entry = said.merged(ours, pair.source, pair.wins) if ours else pair.source
            if not pair.was_moved_there and home != name:
                # As an earlier word than the source's, so that the run gets its own name once that is free.
                entry = replace(entry, run=home, edited=entry.edited | {"run": said.when(pair.source, "run") - 1})
            result[pair.source.trace_id] = entry
        result |= {entry.trace_id: replace(entry, run=home, of_job=None) for entry in companions.get(name, ())}
    return result | _ranks_apart(pairs, stored, result)


def _ranks_apart(pairs: Sequence[Pair], stored: Sequence[Entry], placed: dict[str, Entry]) -> dict[str, Entry]:
    """A rank that was removed and captured again must not be in its run twice. One of the two gets a run of its own.

    In a copy that is the target's, so that the run is as in the source. Elsewhere the target's run stays as it is.
    """
    paired = {entry.trace_id for pair in pairs for entry in (*filter(None, [pair.stored]), *pair.superseded)}
    only_there = (placed.get(entry.trace_id, entry) for entry in stored if entry.trace_id not in paired)
    ranks = {(entry.run, entry.format, entry.rank): entry for entry in only_there}
    parted = {}
    for pair in (pair for pair in pairs if not pair.counterpart):
        new = placed[pair.source.trace_id]
        if new.rank is not None and (old := ranks.get((new.run, new.format, new.rank))):
            entry = old if pair.wins is said.wins_in_copy else new
            name = f"{entry.run}-{entry.trace_id[:SHORTEST_ID]}"
            parted[entry.trace_id] = said.restated(entry, replace(entry, run=name, of_job=None))
    return parted


def _home(name: str, run: Sequence[Pair], taken: Collection[str]) -> str:
    """For the traces of a run that were not moved in the target."""
    following = [pair.counterpart for pair in run if pair.counterpart and not pair.was_moved_there]
    moved = Counter(pair.counterpart.run for pair in run if pair.counterpart and pair.was_moved_there)
    if moved and all(entry.run in moved for entry in following):
        return moved.most_common(1)[0][0]
    if name not in taken or any(entry.run == name for entry in following):
        return name
    # A run that shares no trace with its namesake is another, and joining them would add up two jobs.
    earlier = (entry.run for entry in following if entry.run.rpartition("-")[0] == name)
    return next(earlier, f"{name}-{min(pair.source.trace_id for pair in run)[:SHORTEST_ID]}")


def _companions(pairs: Iterable[Pair], stored: Sequence[Entry]) -> dict[str, list[Entry]]:
    """By the source's run: the traces that only the target has, of runs whose other traces all move to that run."""
    paired = {entry.trace_id: pair for pair in pairs for entry in (*filter(None, [pair.stored]), *pair.superseded)}
    found: defaultdict[str, list[Entry]] = defaultdict(list)
    for name, run in by_run(stored).items():
        own = [paired[entry.trace_id] for entry in run if entry.trace_id in paired]
        goals = {name if pair.was_moved_there else pair.source.run for pair in own}
        if len(goals) == 1 and name not in goals:
            found[goals.pop()] += [entry for entry in run if entry.trace_id not in paired]
    return found
