"""Label, rename, move and remove traces."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from tracewh.build.catch_up import finish
from tracewh.catalog import Catalog
from tracewh.errors import TracewhError, UsageError
from tracewh.names import nearest
from tracewh.store import erasing, log, pruned, said, sweep
from tracewh.store.commit import commit
from tracewh.store.entries import Entry, check_run_name, checked_labels, trace_key
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.store.tidy import if_possible
from tracewh.times import optional_time
from tracewh.upkeep.retention import Freed, folder_sizes


@dataclass(frozen=True)
class Edit:
    labels: Mapping[str, str]
    unset: Sequence[str]
    time: datetime | None
    run: str | None
    may_join: bool
    """Whether `run` may be one that exists."""

    @classmethod
    def checked(
        cls,
        labels: Mapping[str, object],
        unset: Sequence[str],
        time: datetime | str | None,
        rename: str | None,
        move_to: str | None,
    ) -> Edit:
        if rename is not None and move_to is not None:
            raise UsageError("--rename and --move-to cannot be used together; give only one of them")
        run = move_to if rename is None else rename
        if not labels and not unset and time is None and run is None:
            raise UsageError(
                "no change was given; say what to change with KEY=VALUE, --unset, --time, --rename or --move-to"
            )
        name = None if run is None else check_run_name(run)
        keys = [unset] if isinstance(unset, str) else unset
        if both := next((key for key in keys if key in labels), None):
            raise UsageError(f"the label {both} cannot be both set and removed; leave out one of the two")
        return cls(checked_labels(labels), keys, optional_time(time), name, move_to is not None)

    def applied_to(self, old: Entry) -> Entry:
        kept = {key: value for key, value in old.labels.items() if key not in self.unset}
        entry = replace(old, labels=kept | dict(self.labels))
        if self.time:
            entry = replace(entry, time=self.time, time_source="given")
        if self.run not in (None, entry.run):
            entry = replace(entry, run=self.run, of_job=None)
        return said.restated(old, entry)


def label(store: Store, catalog: Catalog, target: str, edit: Edit) -> list[str]:
    """Returns the ids of the traces that `target` names."""

    def apply(manifest: Manifest) -> list[Entry]:
        chosen = _named(manifest, target)
        if edit.run not in (None, chosen[0].run) and not edit.may_join and manifest.find("run", edit.run):
            raise TracewhError(f"there is a run {edit.run} already; choose another name, or use --move-to to join it")
        for entry in chosen:
            manifest.put(edit.applied_to(entry))
        pruned.check_members(manifest)
        return chosen

    chosen = commit(store, apply).result
    finish(store, catalog, {chosen[0].run, edit.run or chosen[0].run})
    return [entry.trace_id for entry in chosen]


def remove(store: Store, catalog: Catalog, targets: Sequence[str], dry_run: bool = False) -> Freed:
    """All of them, or if one is unknown, none. It needs no room on the disk."""
    half_done: set[str] = set()
    with if_possible():  # a command that was killed just after its commit has only the clearing up left to do
        if not dry_run:
            half_done = erasing.being_removed(store)
            sweep.sweep(store)

    def apply(manifest: Manifest) -> tuple[Freed, set[str]]:
        manifest.load(key for target in targets for key in (("run", target), trace_key(target)))
        left = (target for target in targets if target not in half_done or _is_there(manifest, target))
        entries = list({entry.trace_id: entry for target in left for entry in _named(manifest, target)}.values())
        for entry in entries:
            manifest.drop(entry)
        pruned.check_members(manifest)
        (freed := Freed()).add(entries, folder_sizes(store, (e.folder for e in entries if not e.is_pruned)))
        return freed, {entry.run for entry in entries}

    if dry_run:
        with log.held(store) as state:
            return apply(Manifest(state))[0]
    freed, changed = commit(store, apply, is_removal=True).result
    finish(store, catalog, changed)
    return freed


def _is_there(manifest: Manifest, target: str) -> bool:
    return bool(manifest.find("run", target) or manifest.get(target))


def _named(manifest: Manifest, target: str) -> list[Entry]:
    """A run's traces, else the one trace whose id starts so."""
    if of_run := manifest.find("run", target):
        return of_run
    by_id = [entry for entry in manifest.find(*trace_key(target)) if entry.trace_id.startswith(target)]
    if len(by_id) > 1:
        raise TracewhError(f"the ids of {len(by_id)} traces start with {target}; give more characters of the id")
    if not by_id:
        raise TracewhError(f"there is no run or trace {target}{nearest(target, manifest.stored_runs())}")
    return by_id
