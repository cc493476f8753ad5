"""Commit a new batch and new details for traces that are stored already."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from tracewh.store.commit import commit
from tracewh.store.entries import OF_BATCH, Entry, by_run, trace_key
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest


def adopt(store: Store, stage: Path, old: Sequence[Entry], new: Sequence[Entry], is_urgent: bool = False) -> None:
    """For those of its traces that have not been changed or removed meanwhile."""
    commit(store, lambda manifest: _take(manifest, old, new), stage, is_urgent=is_urgent)


def adopt_runs(store: Store, stage: Path, old: Sequence[Entry], new: Sequence[Entry]) -> None:
    """The summaries of whole runs, together with their details, where a run still has the traces and files of `old`."""

    def edit(manifest: Manifest) -> None:
        now = by_run(manifest.of_runs(by_run(old)))
        same = {name for name, run in by_run(old).items() if _files_of(run) == _files_of(now.get(name, []))}
        _take(manifest, old, [entry for entry in new if entry.run in same])

    commit(store, edit, stage)


def _files_of(run: Sequence[Entry]) -> list[tuple[object, ...]]:
    return sorted((entry.trace_id, entry.gen, entry.is_pruned, entry.details) for entry in run)


def _take(manifest: Manifest, old: Sequence[Entry], new: Sequence[Entry]) -> None:
    before = {entry.trace_id: entry for entry in old}
    manifest.load(trace_key(entry.trace_id) for entry in new)
    for entry in new:
        current, earlier = manifest.get(entry.trace_id), before[entry.trace_id]
        if not current or not current.has_facts_of(earlier):
            continue
        names = list(OF_BATCH) if current.batch == earlier.batch != entry.batch else []
        names += ["details"] if current.details == earlier.details else []
        manifest.put(replace(current, **{name: getattr(entry, name) for name in names}))


def adopt_whole(store: Store, stage: Path, old: Sequence[Entry], new: Sequence[Entry]) -> set[str]:
    """Put new entries in the place of old ones, in the runs that have not changed at all. Returns those runs.

    `old` are all the entries of these runs.
    """

    def edit(manifest: Manifest) -> set[str]:
        now = manifest.of_runs({entry.run for entry in old})
        before = {entry.trace_id: entry for entry in old}
        changed = {entry.run for entry in now if before.pop(entry.trace_id, None) != entry}
        changed |= {entry.run for entry in before.values()}
        for entry in (entry for entry in new if entry.run not in changed):
            manifest.put(entry)
        return {entry.run for entry in new} - changed

    return commit(store, edit, stage, is_urgent=True).result
