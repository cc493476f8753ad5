"""For a copy: decide whose files each trace gets, and where a pruned run's summaries come from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from tracewh.catalog import Catalog
from tracewh.catalog.model import OWN_TOPIC, family_of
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

    def damage_of(self, entry: Entry) -> Damage:
        return self.damage.get(entry.trace_id, Damage())

    def has_events(self, entry: Entry | None) -> bool:
        return entry is not None and not entry.is_pruned and not self.damage_of(entry).facts

    def run_with(self, trace_ids: set[str]) -> list[Entry] | None:
        return next((run for run in self.runs.values() if {entry.trace_id for entry in run} == trace_ids), None)


@dataclass
class Plan:
    entries: dict[str, Entry] = field(default_factory=dict)
    """All of the target's runs that are touched, as they will be."""
    taken: dict[str, Entry] = field(default_factory=dict)
    """The source's entries of the traces whose folders are copied."""
    rewritten: dict[str, list[Move]] = field(default_factory=dict)
    """By pruned trace that needs a new batch: its rows."""
    unfit: set[str] = field(default_factory=set)
    """The source's runs that would change which traces a pruned run has."""


def planned(catalog: Catalog, rules: str, pairs: Sequence[Pair], source: Side, target: Side) -> Plan:
    """`rules` is the digest of the target's kernel rules."""
    pairs = [p for p in pairs if p.stored or p.source.is_pruned or source.has_events(p.source)]
    stored = [entry for run in target.runs.values() for entry in run]
    words = placed(pairs, stored)
    superseded = {entry.trace_id for pair in pairs for entry in pair.superseded}
    plan = Plan({e.trace_id: words.get(e.trace_id, e) for e in stored if e.trace_id not in superseded})
    for pair in pairs:
        trace_id, is_taken = pair.source.trace_id, _is_taken(pair, rules, source, target)
        files = pair.source if is_taken or not pair.stored else pair.stored
        entry = said.with_words_of(files, words[trace_id])
        plan.entries[trace_id] = _with_options_said_as_in(entry, files)
        if is_taken and not files.is_pruned:
            plan.taken[trace_id] = files
    by_id = {pair.source.trace_id: pair for pair in pairs}
    for run in filter(is_pruned, by_run(plan.entries.values()).values()):
        if not _plan_pruned(catalog, plan, run, by_id, source, target):
            # All that feed this run, or take from the runs that it comes from.
            ids = {entry.trace_id for entry in run}
            near = ids | {
                e.trace_id for own in target.runs.values() if any(e.trace_id in ids for e in own) for e in own
            }
            touched = (p for p in pairs if near & {p.source.trace_id, *(e.trace_id for e in p.superseded)})
            plan.unfit |= {pair.source.run for pair in touched}
    return plan


def _with_options_said_as_in(entry: Entry, files: Entry) -> Entry:
    edited = {key: when for key, when in entry.edited.items() if key != "options"}
    is_implied = said.when(files, "options") == edited.get(said.INGEST, 0)
    return replace(entry, edited=edited if is_implied else edited | {"options": said.when(files, "options")})


def _is_taken(pair: Pair, rules: str, source: Side, target: Side) -> bool:
    """Whether the source's version of the trace is the one to have. Events are never given up for summaries."""
    theirs, ours = pair.source, pair.stored
    if not ours:
        return True
    if source.has_events(theirs):
        return not target.has_events(ours) or bool(target.damage_of(ours)) or _is_newer(theirs, ours, rules)
    if target.has_events(ours) or not theirs.is_pruned:
        return False
    return not ours.is_pruned or _is_newer(theirs, ours, ours.rules)


def _is_newer(theirs: Entry, ours: Entry, rules: str) -> bool:
    if theirs.options != ours.options:
        return said.overrules(theirs, ours, "options")
    steps = [theirs.reader_version - ours.reader_version, (theirs.rules == rules) - (ours.rules == rules)]
    steps += [theirs.versions.get(name, 0) - ours.versions.get(name, 0) for name in {*theirs.versions, *ours.versions}]
    return min(steps) >= 0 and max(steps) > 0


def _plan_pruned(
    catalog: Catalog, plan: Plan, run: list[Entry], pairs: Mapping[str, Pair], source: Side, target: Side
) -> bool:
    """Each summary comes from the side whose files were chosen, else from the other. False if neither has this run."""
    ids = {entry.trace_id for entry in run}
    if not any(trace_id in pairs for trace_id in ids) and target.run_with(ids):
        return True
    stored = {entry.trace_id: entry for own in target.runs.values() for entry in own if entry.trace_id in ids}
    holders = [(side, holder_of(same)) for side in (target, source) if (same := side.run_with(ids)) and is_pruned(same)]
    if not holders:
        return False
    holder = holder_of(run)
    new, lost = {}, {family for _, entry in holders for family in entry.lost}
    for entry in (entry for entry in run if entry.is_pruned):
        ours, theirs = stored.get(entry.trace_id), pairs[entry.trace_id].source if entry.trace_id in pairs else None
        is_ours = ours is not None and entry.has_files_of(ours)
        sides = [(side, old) for side, old in ((target, ours), (source, theirs)) if old and old.is_pruned]
        order = 1 if is_ours else -1
        own, missing = _rows(sides[::order], of_run=False)
        of_run, missing_of_run = _rows(holders[::order] if entry is holder else [], of_run=True)
        new[entry.trace_id] = own, of_run
        lost |= missing | missing_of_run
    moves = [move for own, of_run in new.values() for move in (*own, *of_run)]
    is_damaged = any(target.damage_of(stored[trace_id]) for trace_id in new if trace_id in stored)
    is_in_place = all(m.store is target.store and m.old.has_files_of(plan.entries[m.old.trace_id]) for m in moves)
    if is_in_place and not is_damaged and holder.trace_id == holders[0][1].trace_id:
        return True
    _rewrite(plan, new, pruned.losses(catalog, lost - _held_by_all(new.values())))
    return True


def _rows(sides: Iterable[tuple[Side, Entry]], of_run: bool) -> tuple[list[Move], set[str]]:
    """Of each family, the first sound original; and the families that have only damaged ones."""
    moves: list[Move] = []
    families: set[str] = set()
    for side, entry in sides:
        listed, held = entry.run_summaries if of_run else entry.summaries, {_kind(move.stem) for move in moves}
        sound = (stem for stem in pruned.originals(entry, side.damage_of(entry).stems) if stem in listed)
        moves += [Move(side.store, entry, stem, 0) for stem in sound if _kind(stem) not in held]
        families |= {family_of(stem) for stem in pruned.originals(entry) if stem in listed}
    return moves, families - {family_of(move.stem) for move in moves}


def _kind(stem: str) -> str:
    """Version 0.1 gave all of a user's summaries one family."""
    return stem if family_of(stem) == OWN_TOPIC else family_of(stem)


def _held_by_all(rows: Iterable[tuple[list[Move], list[Move]]]) -> set[str]:
    families = [({family_of(m.stem) for m in own}, {family_of(m.stem) for m in of_run}) for own, of_run in rows]
    return set.intersection(*(own for own, _ in families)).union(*(of_run for _, of_run in families))


def _rewrite(plan: Plan, rows: Mapping[str, tuple[list[Move], list[Move]]], lost: list[str]) -> None:
    for trace_id, (own, of_run) in rows.items():
        stems = {"summaries": [move.stem for move in own], "run_summaries": [move.stem for move in of_run]}
        entry = replace(plan.entries[trace_id], gen=new_id(), remade=[], lost=lost, **stems)
        plan.entries[trace_id] = entry
        plan.rewritten[trace_id] = [move._replace(gen=entry.gen) for move in (*own, *of_run)]


def with_members(entries: Iterable[Entry], batched: set[str]) -> list[Entry]:
    """The entries of these traces, each noting which state of its run its summaries are of."""
    return [
        replace(entry, members=members_of(run, entry.run_summaries) if entry.run_summaries else "")
        for run in by_run(entries).values()
        for entry in run
        if entry.trace_id in batched
    ]
