"""Bring a copy of some runs up to date, in another warehouse. Each portion is a commit, so a stopped copy can go on.

`pairing.py` finds what corresponds, and `copy_plan.py` decides what is taken.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from tracewh.catalog import Catalog
from tracewh.derive.classes import KernelRules
from tracewh.derive.options import DeriveOptions
from tracewh.ingest.generation import Workshop
from tracewh.objects import at_once
from tracewh.store import batches, disk, erasing, log, shell_views
from tracewh.store.catch_up import catch_up
from tracewh.store.commit import commit
from tracewh.store.entries import Entry, by_run, new_id, trace_key
from tracewh.store.interface import GoneError, Store
from tracewh.store.manifest import Manifest
from tracewh.store.portions import COMPUTED_AT_ONCE, in_portions
from tracewh.store.tidy import if_possible, tidy
from tracewh.store.trace_files import RECORD_FILE
from tracewh.upkeep import copy_plan, copy_report, damage, mend, pruned_upkeep, set_aside
from tracewh.upkeep.copy_plan import Plan, Side
from tracewh.upkeep.copy_report import Copied, IncompleteCopyError
from tracewh.upkeep.own_files import copy_own_files, is_copy_of
from tracewh.upkeep.pairing import Sides
from tracewh.upkeep.refresh import Renewal

TRIES = 8


def prepare(source: Store, with_own_files: Store, target: Store) -> Copied:
    """What must be right before the target's catalog is loaded: its log, and the user's own files.

    A read-only source of an older format is read from a migrated copy, which lacks those files.
    """
    mended = mend.mend_log(target)
    changes = [f"mended   {line}" for line in mended.actions] + [f"lost     {line}" for line in mended.losses]
    return Copied(changes=changes + copy_own_files(with_own_files, target, is_copy_of(source, target)))


def copy(source: Store, target: Store, catalog: Catalog, runs: Sequence[str], done: Copied) -> Copied:
    """The catalog is the target's."""
    if faults := shell_views.faults(target, catalog):
        shell_views.install(target, catalog)
        done.changes += [f"mended   {name}" for name in faults]
    waiting, has_replaced = dict.fromkeys(runs), False
    while waiting:
        for tries_left in reversed(range(TRIES)):
            try:
                with target.stage() as stage:
                    portion = _Portion(source, target, Workshop(stage, catalog, KernelRules.load(target.root)))
                    portion.copy(waiting)
                break
            except GoneError:  # another writer has changed one side
                if not tries_left:
                    raise
        portion.finish(done)
        has_replaced |= portion.has_replaced
        for name in portion.runs:
            del waiting[name]
    if has_replaced:  # such as a trace that held secrets
        with if_possible():
            erasing.erase(target)
    if done.not_copied:
        raise IncompleteCopyError(done)
    return done


@dataclass
class _Portion:
    source: Store
    target: Store
    workshop: Workshop
    runs: set[str] = field(default_factory=set)
    """Of the source."""
    has_replaced: bool = False
    staged: dict[str, Entry] = field(default_factory=dict)
    """By trace whose folder is in the stage: the source's entry, with the generation of that folder."""

    def copy(self, waiting: Collection[str]) -> None:
        with log.held(self.source) as theirs, log.held(self.target) as ours:
            self._look(Sides(self.source, Manifest(theirs), self.target, Manifest(ours)), waiting)
            self._plan = self._staged_plan()
            self._set_aside_what_is_given_up()
            self._commit(self._batched())

    def finish(self, done: Copied) -> None:
        """Compute what was not copied, and say what was."""
        copy_report.add(done, self._pairs, self._plan, self._theirs, self._ours, self._unfit)
        done.already_there += sum(map(len, self._theirs.runs.values())) - len(self._pairs)
        catalog, entries = self.workshop.catalog, self._plan.entries.values()
        kept = (e for e in entries if e.trace_id not in self._plan.taken and e.trace_id not in self._plan.rewritten)
        if mendable := sorted({e.run for e in kept if self._ours.has_events(e) and self._ours.damage_of(e)}):
            Renewal(self.target, catalog, DeriveOptions()).renew(mendable)
            done.changes += [f"mended   run {name}, from its own events" for name in mendable]
        with if_possible():
            catch_up(self.target, catalog, list(by_run(entries)), catalog.of_runs())
        tidy(self.target)

    def _look(self, sides: Sides, waiting: Collection[str]) -> None:
        first = [name for name, _ in zip(waiting, range(COMPUTED_AT_ONCE))]
        found = by_run(sides.theirs.of_runs(first))
        self.runs = set(first) - set(found)  # removed meanwhile
        chosen = by_run(next(in_portions(found.values()), []))
        self._pairs, stored = sides.linked(chosen, waiting)
        self.runs |= {*chosen, *(pair.source.run for pair in self._pairs)}
        theirs = sides.theirs.of_runs(self.runs)
        # The source's folders are checked once they are staged.
        self._theirs = Side(self.source, by_run(theirs), damage.inspect(self.source, theirs, with_folders=False))
        self._ours = Side(self.target, by_run(stored), damage.inspect(self.target, stored))

    def _staged_plan(self) -> Plan:
        """A damaged trace or an unfit run is left out, and the plan is made again without it."""
        self._unfit: set[str] = set()
        while True:
            pairs = [pair for pair in self._pairs if pair.source.run not in self._unfit]
            plan = copy_plan.planned(
                self.workshop.catalog, self.workshop.rules.own_digest, pairs, self._theirs, self._ours
            )
            if plan.unfit:
                self._unfit |= plan.unfit
            elif all(self._stage([entry for entry in plan.taken.values() if entry.trace_id not in self.staged])):
                return plan

    def _stage(self, entries: Sequence[Entry]) -> list[bool]:
        """Whether each has sound facts."""
        copies = [replace(entry, gen=new_id()) for entry in entries]  # no old commit has it as garbage
        found = at_once(lambda pair: self._stage_folder(*pair), list(zip(entries, copies)))
        # Only the source can tell whether a file that was not there has just been removed or pruned.
        confirmed = damage.inspect(self.source, [entry for entry, own in zip(entries, found) if own])
        for entry, new, own in zip(entries, copies, found):
            if own and not confirmed.get(entry.trace_id, damage.Damage()).in_folder:
                raise GoneError(f"trace {entry.trace_id} of run {entry.run} was changed while it was copied")
            if own.facts:
                self._theirs.damage[entry.trace_id] = confirmed[entry.trace_id]
            else:
                self.staged[entry.trace_id] = (
                    self.workshop.again(new, self.workshop.stage / new.folder).entry if own else new
                )
        return [not own.facts for own in found]

    def _stage_folder(self, entry: Entry, new: Entry) -> damage.Damage:
        disk.make_folder(folder := self.workshop.stage / new.folder)
        for name in (RECORD_FILE, *(f"{table}.parquet" for table in entry.tables), *damage.bulky_files(entry)):
            if (data := self.source.read(f"{entry.folder}/{name}")) is not None:
                disk.write(folder / name, data)
        disk.flush(folder)
        return damage.in_local_folder(folder, entry)

    def _set_aside_what_is_given_up(self) -> None:
        """Files of the target that the source has no sound equal of."""
        plan, ours = self._plan, self._ours
        stored = [entry for run in ours.runs.values() for entry in run]
        replaced = {trace_id for entry in plan.entries.values() for trace_id in entry.replaces}
        for entry in stored:
            new = plan.entries.get(entry.trace_id)
            if (not new and entry.trace_id not in replaced) or (new and new.is_pruned and not entry.is_pruned):
                set_aside.keep_trace(self.target, entry, ours.runs[entry.run], ours.damage)
        lacking = (e for e in stored if e.trace_id in plan.rewritten and plan.entries[e.trace_id].lost)
        files = {e.file_of(stem) for e in lacking for stem in pruned_upkeep.damaged_originals(e, ours.damage)}
        set_aside.keep_batch_files(self.target, files)

    def _batched(self) -> dict[str, Entry]:
        """The planned entries, of which those with new files name a new batch."""
        plan, entries = self._plan, dict(self._plan.entries)
        moves = [move for own in plan.rewritten.values() for move in own]
        for trace_id, old in plan.taken.items():
            entries[trace_id] = self._with_trusted_rows(entries[trace_id], old)
            moves += batches.moves_of(self.source, old, entries[trace_id])
        if batched := copy_plan.with_members(entries.values(), {*plan.taken, *plan.rewritten}):
            entries |= {entry.trace_id: entry for entry in batches.written(self.workshop.stage, batched, moves)}
        return entries

    def _with_trusted_rows(self, entry: Entry, old: Entry) -> Entry:
        """Rows that cannot be checked, or may not be this trace's or run's any more, are computed again."""
        staged = self.staged[entry.trace_id]
        entry = replace(entry, **{name: getattr(staged, name) for name in ("gen", "tables", "versions", "rules")})
        if not staged.summaries or not old.has_checksums or self._theirs.damage_of(old).stems:
            return entry.without_summaries()
        return entry if old.run_summaries and self._is_taken_whole(old.run) else replace(entry, run_summaries=[])

    def _is_taken_whole(self, name: str) -> bool:
        """Whether a run of the target will be this run of the source, in all that its summaries follow from."""
        run, plan = self._theirs.runs[name], self._plan
        if sum(entry.run == name for entry in plan.entries.values()) != len(run):
            return False
        return all(
            entry.trace_id in plan.taken
            and self.staged[entry.trace_id].summaries
            and (new := plan.entries[entry.trace_id]).run == name
            and (new.labels, new.time) == (entry.labels, entry.time)
            for entry in run
        )

    def _commit(self, entries: dict[str, Entry]) -> None:
        stored = {entry.trace_id: entry for run in self._ours.runs.values() for entry in run}
        names = {*self._ours.runs, *by_run(entries.values())}

        def edit(manifest: Manifest) -> None:
            manifest.load(map(trace_key, entries))
            found = [*manifest.of_runs(names), *filter(None, map(manifest.get, entries))]
            if {entry.trace_id: entry for entry in found} != stored:
                raise GoneError(f"{self.target.location} kept changing while runs were copied into it")
            for trace_id in stored.keys() - entries.keys():
                manifest.drop(stored[trace_id])
            for entry in entries.values():
                manifest.put(entry)

        commit(self.target, edit, self.workshop.stage)
        self.has_replaced = any(key not in entries or entries[key].gen != old.gen for key, old in stored.items())
