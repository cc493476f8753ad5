"""Bring a copy of some runs up to date, in another warehouse. Each portion is a commit, so a stopped copy can go on.

`pairing.py` finds what corresponds, and `copy_plan.py` decides what is taken.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from tracewh.build.catch_up import catch_up
from tracewh.build.portions import COMPUTED_AT_ONCE, in_portions
from tracewh.catalog import Catalog
from tracewh.derive.classes import KernelRules
from tracewh.derive.options import DeriveOptions
from tracewh.ingest.generation import Workshop
from tracewh.objects import at_once
from tracewh.sessions import shell_views
from tracewh.store import batches, disk, erasing, log
from tracewh.store.commit import commit
from tracewh.store.entries import Entry, by_run, new_id, trace_key
from tracewh.store.interface import GoneError, Store
from tracewh.store.manifest import Manifest
from tracewh.store.tidy import if_possible, tidy
from tracewh.store.trace_files import RECORD_FILE
from tracewh.upkeep import copy_plan, copy_report, damage, mend, pruned_upkeep, set_aside
from tracewh.upkeep.copy_plan import Plan, Side
from tracewh.upkeep.copy_report import Copied, IncompleteCopyError
from tracewh.upkeep.own_files import copy_own_files, is_copy_of
from tracewh.upkeep.pairing import Sides
from tracewh.upkeep.refresh import Renewal

TRIES = 8


def prepare(source: Store, with_own_files: Store, target: Store) -> tuple[Copied, bool]:
    """What must be right before the target's catalog is loaded: its log, and the user's own files.

    A read-only source of an older format is read from a migrated copy, which lacks those files. Also returns whether
    the target is a copy of the source.
    """
    mended = mend.mend_log(target)
    changes = [f"repaired {line}" for line in mended.actions] + [f"lost     {line}" for line in mended.losses]
    is_copy = is_copy_of(source, with_own_files, target)
    return Copied(changes=changes + copy_own_files(with_own_files, target, is_copy)), is_copy


def copy(source: Store, target: Store, catalog: Catalog, runs: Sequence[str], done: Copied, is_copy: bool) -> Copied:
    """The catalog is the target's."""
    if faults := shell_views.faults(target, catalog):
        shell_views.install(target, catalog)
        done.changes += [f"repaired {name}" for name in faults]
    waiting, has_replaced = dict.fromkeys(runs), False
    while waiting:
        for tries_left in reversed(range(TRIES)):
            try:
                with target.stage() as stage:
                    portion = _Portion(source, target, Workshop(stage, catalog, KernelRules.load(target.root)))
                    portion.copy(waiting, is_copy)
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

    def copy(self, waiting: Collection[str], is_copy: bool) -> None:
        with log.held(self.source) as theirs, log.held(self.target) as ours:
            self._look(Sides(self.source, Manifest(theirs), self.target, Manifest(ours), is_copy), waiting)
            self._plan = self._staged_plan()
            self._set_aside_what_is_given_up()
            self._commit(self._batched())

    def finish(self, done: Copied) -> None:
        """Compute what was not copied, and say what was."""
        copy_report.add(done, self._pairs, self._plan, self._theirs, self._ours, self._unfit)
        done.already_there += len(self._theirs.entries) - len(self._pairs)
        self._renew_what_is_kept(done)
        catalog = self.workshop.catalog
        with if_possible():
            catch_up(self.target, catalog, list(by_run(self._plan.entries.values())), catalog.of_runs())
        tidy(self.target)

    def _renew_what_is_kept(self, done: Copied) -> None:
        """From the target's own files: to mend them, for the source's step options, or to remove secrets."""
        plan, due = self._plan, defaultdict(set)
        ids = {pair.source.trace_id for pair in self._pairs}
        for entry in (entry for entry in plan.entries.values() if entry.trace_id in ids):
            is_kept = entry.trace_id not in plan.taken and self._ours.has_events(entry)
            if is_kept and (options := plan.options.get(entry.trace_id)):
                due[DeriveOptions(options.step_pattern or "", options.steps or "auto")].add(entry.run)
                done.changes.append(f"updated  run {entry.run}: its steps are found as in the source")
            elif is_kept and self._ours.damage_of(entry):
                due[DeriveOptions()].add(entry.run)
                done.changes.append(f"repaired run {entry.run}, from its own events")
            elif pruned_upkeep.may_hold_secrets(entry):
                due[DeriveOptions()].add(entry.run)
        done.changes = list(dict.fromkeys(done.changes))
        with_secrets = {entry.trace_id for entry in plan.entries.values() if pruned_upkeep.may_hold_secrets(entry)}
        for options, runs in due.items():
            Renewal(self.target, self.workshop.catalog, options).renew(sorted(runs), with_secrets)
            self.has_replaced = True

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
            elif all(self._stage([e for e in plan.taken.values() if e.trace_id not in self.staged], plan.options)):
                return plan

    def _stage(self, entries: Sequence[Entry], options: Mapping[str, DeriveOptions]) -> list[bool]:
        """Whether each has sound facts. It is derived again if its other files are unfit to be stored."""
        copies = [replace(entry, gen=new_id()) for entry in entries]  # no old commit has it as garbage
        found = at_once(lambda pair: self._stage_folder(*pair), list(zip(entries, copies)))
        # Only the source can tell whether a file that was not there has just been removed or pruned.
        confirmed = damage.inspect(self.source, [entry for entry, own in zip(entries, found) if own])
        for entry, new, own in zip(entries, copies, found):
            if own and not confirmed.get(entry.trace_id, damage.Damage()).in_folder:
                raise GoneError(f"trace {entry.trace_id} of run {entry.run} was changed while it was copied")
            if own.facts:
                self._theirs.damage[entry.trace_id] = confirmed[entry.trace_id]
            elif own or entry.trace_id in options or pruned_upkeep.may_hold_secrets(entry):
                wanted = replace(new, options=options.get(entry.trace_id, entry.options))
                self.staged[entry.trace_id] = self.workshop.again(wanted, self.workshop.stage / new.folder).entry
            else:
                self.staged[entry.trace_id] = new
        return [not own.facts for own in found]

    def _stage_folder(self, entry: Entry, new: Entry) -> damage.Damage:
        disk.make_folder(folder := self.workshop.stage / new.folder)
        for name in (RECORD_FILE, *(f"{table}.parquet" for table in entry.tables), *entry.detail_names):
            if (data := self.source.read(f"{entry.folder}/{name}")) is not None:
                disk.write(folder / name, data)
        disk.flush(folder)
        return damage.in_local_folder(folder, entry)

    def _set_aside_what_is_given_up(self) -> None:
        """Files of the target that the source has no sound equal of."""
        plan, ours = self._plan, self._ours
        replaced = {trace_id for entry in plan.entries.values() for trace_id in entry.replaces}
        for entry in ours.entries:
            new = plan.entries.get(entry.trace_id)
            if new and new.is_pruned and entry.is_pruned:
                is_given_up = new.options != entry.options
            else:
                is_given_up = new.is_pruned if new else entry.trace_id not in replaced
            if is_given_up:
                set_aside.keep_trace(self.target, entry, ours.runs[entry.run], ours.damage)
        lacking = (e for e in ours.entries if e.trace_id in plan.rewritten and plan.entries[e.trace_id].lost)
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
        of_files = ("gen", "tables", "versions", "rules", "options")
        entry = replace(entry, **{name: getattr(staged, name) for name in of_files})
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
        stored = {entry.trace_id: entry for entry in self._ours.entries}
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
