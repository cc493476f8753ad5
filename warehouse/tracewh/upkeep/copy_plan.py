"""For a copy: decide whose files each trace gets, and where a pruned run's summaries come from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from tracewh.catalog import Catalog
from tracewh.catalog.model import OWN_TOPIC, family_of
from tracewh.derive.options import DeriveOptions
from tracewh.store import pruned, said
from tracewh.store.batches import Move
from tracewh.store.entries import Entry, by_run, holder_of, is_pruned, members_of, new_id
from tracewh.store.interface import Store
from tracewh.upkeep.damage import Damage
from tracewh.upkeep.pairing import Pair, placed


@dataclass(frozen=True)
class Side:
    store: Store
    runs: Mapping[str, list[Entry]]
    """Those that the copy touches, whole."""
    damage: dict[str, Damage]

    @property
    def entries(self) -> list[Entry]:
        return [entry for run in self.runs.values() for entry in run]

    def damage_of(self, entry: Entry) -> Damage:
        return self.damage.get(entry.trace_id, Damage())

    def has_events(self, entry: Entry | None) -> bool:
        return entry is not None and not entry.is_pruned and not self.damage_of(entry).facts

    def originals(self, entry: Entry) -> list[str]:
        """Of a pruned trace: those that are sound."""
        return pruned.originals(entry, self.damage_of(entry).stems) if entry.is_pruned else []

    def runs_with_any(self, trace_ids: set[str]) -> list[list[Entry]]:
        return [run for run in self.runs.values() if any(entry.trace_id in trace_ids for entry in run)]


@dataclass
class Plan:
    entries: dict[str, Entry] = field(default_factory=dict)
    """All of the target's runs that are touched, as they will be."""
    taken: dict[str, Entry] = field(default_factory=dict)
    """The source's entries of the traces whose folders are copied."""
    options: dict[str, DeriveOptions] = field(default_factory=dict)
    """By trace with events: the options that count, where its files were derived with others."""
    rewritten: dict[str, list[Move]] = field(default_factory=dict)
    """By pruned trace that needs a new batch: its rows."""
    unfit: set[str] = field(default_factory=set)
    """The source's runs that would change which traces a pruned run has."""


class Rows(NamedTuple):
    """What a pruned trace will have."""

    own: list[Move]
    of_run: list[Move]

    @property
    def moves(self) -> list[Move]:
        return [*self.own, *self.of_run]


def planned(catalog: Catalog, rules: str, pairs: Sequence[Pair], source: Side, target: Side) -> Plan:
    """`rules` is the digest of the target's kernel rules."""
    pairs = [p for p in pairs if p.stored or source.has_events(p.source) or source.originals(p.source)]
    words = placed(pairs, target.entries)
    superseded = {entry.trace_id for pair in pairs for entry in pair.superseded}
    plan = Plan({e.trace_id: words.get(e.trace_id, e) for e in target.entries if e.trace_id not in superseded})
    for pair in pairs:
        trace_id, wanted = pair.source.trace_id, words[pair.source.trace_id].options
        files = pair.stored if pair.stored and not _is_taken(pair, wanted, rules, source, target) else pair.source
        plan.entries[trace_id] = said.with_words_of(files, words[trace_id])
        if files is pair.source and not files.is_pruned:
            plan.taken[trace_id] = files
        if files.options != wanted and not files.is_pruned:
            plan.options[trace_id] = wanted
    for run in filter(is_pruned, by_run(plan.entries.values()).values()):
        ids = {entry.trace_id for entry in run}
        if _has_summaries(ids, source, target):
            _plan_pruned(catalog, plan, run, source, target)
        else:
            near = ids | {entry.trace_id for own in target.runs_with_any(ids) for entry in own}
            plan.unfit |= {
                pair.source.run for pair in pairs if _touches(pair, near, {run[0].run, *_runs_of(near, target)}, words)
            }
    return plan


def with_members(entries: Iterable[Entry], batched: set[str]) -> list[Entry]:
    """The entries of these traces, each noting which state of its run its summaries are of."""
    return [
        replace(entry, members=members_of(run, entry.run_summaries) if entry.run_summaries else "")
        for run in by_run(entries).values()
        for entry in run
        if entry.trace_id in batched
    ]


def _is_taken(pair: Pair, options: DeriveOptions, rules: str, source: Side, target: Side) -> bool:
    """Whether the source's files replace the target's. Events are never given up for summaries."""
    theirs, ours = pair.source, pair.stored
    assert ours
    has_the_options = theirs.options == options != ours.options
    if source.has_events(theirs):
        return (
            not target.has_events(ours)
            or has_the_options
            or (theirs.options == options and _is_newer(theirs, ours, rules))
        )
    if target.has_events(ours) or not source.originals(theirs):
        return False
    return not ours.is_pruned or has_the_options


def _is_newer(theirs: Entry, ours: Entry, rules: str) -> bool:
    steps = [theirs.reader_version - ours.reader_version, (theirs.rules == rules) - (ours.rules == rules)]
    steps += [theirs.versions.get(name, 0) - ours.versions.get(name, 0) for name in {*theirs.versions, *ours.versions}]
    return min(steps) >= 0 and max(steps) > 0


def _runs_of(trace_ids: set[str], side: Side) -> set[str]:
    return {run[0].run for run in side.runs_with_any(trace_ids)}


def _touches(pair: Pair, trace_ids: set[str], runs: set[str], words: Mapping[str, Entry]) -> bool:
    own = {pair.source.trace_id, *(entry.trace_id for entry in pair.superseded)}
    return bool(own & trace_ids) or words[pair.source.trace_id].run in runs


def _pruned_run_of(trace_ids: set[str], side: Side) -> list[Entry] | None:
    """The side's pruned run that has exactly these traces."""
    runs = (run for run in side.runs_with_any(trace_ids) if is_pruned(run))
    return next((run for run in runs if {entry.trace_id for entry in run} == trace_ids), None)


def _has_summaries(trace_ids: set[str], source: Side, target: Side) -> bool:
    """Whether a pruned run of these traces can be. One that the target has never gains or loses any."""
    if any(map(is_pruned, target.runs_with_any(trace_ids))):
        return _pruned_run_of(trace_ids, target) is not None
    return _pruned_run_of(trace_ids, source) is not None


def _plan_pruned(catalog: Catalog, plan: Plan, run: list[Entry], source: Side, target: Side) -> None:
    """Each summary comes from the side whose files were chosen. The other fills in what that has lost."""
    ids = {entry.trace_id for entry in run}
    stored = {entry.trace_id: entry for entry in target.entries if entry.trace_id in ids}
    kept = [entry for entry in run if entry.is_pruned]
    is_ours = all(entry.trace_id in stored and entry.has_files_of(stored[entry.trace_id]) for entry in kept)
    sides = (target, source) if is_ours else (source, target)
    holders = [(side, holder_of(same)) for side in sides if (same := _pruned_run_of(ids, side))]
    # Rows of other steps describe another thing, so they fill in nothing.
    holders = [(side, entry) for side, entry in holders if entry.options == holders[0][1].options]
    versions = [(side, entry) for side in sides for entry in side.entries if entry.trace_id in ids and entry.is_pruned]
    holder, rows = holder_of(run), {}
    for entry in kept:
        alike = [
            (side, old) for side, old in versions if (old.trace_id, old.options) == (entry.trace_id, entry.options)
        ]
        rows[entry.trace_id] = Rows(
            _sound_rows(alike, "summaries"), _sound_rows(holders * (entry is holder), "run_summaries")
        )
    is_in_place = is_ours and holder.trace_id == holders[0][1].trace_id
    needs_nothing = all(move.store is target.store for own in rows.values() for move in own.moves)
    if is_in_place and needs_nothing and not any(target.damage_of(entry) for entry in kept):
        return
    once_there = {family for _, old in versions for family in (*old.lost, *map(family_of, pruned.originals(old)))}
    once_there.discard(OWN_TOPIC)  # of version 0.1, which the other side may have under its name
    lost = pruned.losses(catalog, once_there - _families_held(rows.values()))
    for trace_id, own in rows.items():
        stems = {"summaries": [m.stem for m in own.own], "run_summaries": [m.stem for m in own.of_run]}
        plan.entries[trace_id] = entry = replace(plan.entries[trace_id], gen=new_id(), remade=[], lost=lost, **stems)
        plan.rewritten[trace_id] = [move._replace(gen=entry.gen) for move in own.moves]


def _sound_rows(versions: Iterable[tuple[Side, Entry]], listed_in: str) -> list[Move]:
    """Of each family, the original of the first of these entries that has a sound one."""
    moves: list[Move] = []
    for side, entry in versions:
        held = {_kind(move.stem) for move in moves}
        sound = (stem for stem in side.originals(entry) if stem in getattr(entry, listed_in))
        moves += [Move(side.store, entry, stem, 0) for stem in sound if _kind(stem) not in held]
    return moves


def _kind(stem: str) -> str:
    """Version 0.1 gave all of a user's summaries one family."""
    return stem if family_of(stem) == OWN_TOPIC else family_of(stem)


def _families_held(rows: Iterable[Rows]) -> set[str]:
    """Those that each trace has, and those of the run."""
    families = [({family_of(m.stem) for m in own.own}, {family_of(m.stem) for m in own.of_run}) for own in rows]
    return set.intersection(*(own for own, _ in families)).union(*(of_run for _, of_run in families))
