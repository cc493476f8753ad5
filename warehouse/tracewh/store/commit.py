"""Change a warehouse so that readers see all of the change or none of it.

New folders are put in place first, where no view shows them. Creating the next file of the log then commits. A
writer that finds that name taken has lost a race, and makes its edit again on the newer state.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from msgspec.structs import replace

from tracewh.store import log, log_files
from tracewh.store.claims import Claim
from tracewh.store.entries import NO_BATCH, by_run, is_pruned, members_of
from tracewh.store.interface import Store
from tracewh.store.log_files import Note
from tracewh.store.manifest import Manifest

T = TypeVar("T")
LONGEST_PAUSE_SECONDS = 2.0


@dataclass(frozen=True)
class Committed(Generic[T]):
    result: T
    thinned: set[int]
    """Batches that are still in use, and hold rows of traces that are gone."""


def commit(
    store: Store,
    edit: Callable[[Manifest], T],
    stage: Path | None = None,
    *,
    is_urgent: bool = False,
    is_removal: bool = False,
    strays: Collection[str] = (),
) -> Committed[T]:
    """`edit` may be called more than once. The new folders that its entries name are in `stage`.

    `Note` describes the two flags. Files among `strays` go too, if their trace is given other details.
    """
    pause, claim = 0.02, Claim(store, stage) if stage else None
    while True:
        with log.held(store) as state:
            manifest = Manifest(state)
            result = edit(manifest)
            note, thinned = settle(manifest, strays)
            note = replace(note, is_urgent=note.is_urgent or is_urgent, is_removal=is_removal)
            folders = {folder for _, new in manifest.edits() if new for folder in new.folders}
            if claim:
                claim.place(folders)
            if not manifest.edits() or _append(store, manifest, note, frees_room=not stage and bool(note.folders)):
                break
        time.sleep(random.uniform(0, pause := min(2 * pause, LONGEST_PAUSE_SECONDS)))
    if claim:
        claim.release(folders)
    return Committed(result, thinned)


def commit_nothing(store: Store) -> None:
    """Make the newest commit one that tells of no trace."""
    while True:
        with log.held(store) as state:
            if _append(store, Manifest(state), Note(), frees_room=False):
                return


def settle(manifest: Manifest, strays: Collection[str] = ()) -> tuple[Note, set[int]]:
    """Draw what follows from the edits: outdated summaries of runs, garbage, and the batches that are thinned."""
    _drop_outdated_summaries(manifest)
    edits = manifest.edits()
    gone = [old for old, new in edits if old and (not new or new.gen != old.gen)]
    pruned = [old for old, new in edits if old and new and new.is_pruned and not old.is_pruned]
    left = {old.batch: old.batch_folder for old, new in edits if old and (not new or new.batch != old.batch)}
    left.pop(NO_BATCH, None)
    manifest.load(("batch", batch) for batch in left)
    in_use = {batch for batch in left if manifest.find("batch", batch)}
    folders = [*(entry.folder for entry in (*gone, *pruned)), *(left[batch] for batch in left.keys() - in_use)]
    renewed = [(old, new) for old, new in edits if old and new and new.has_facts_of(old) and new.details != old.details]
    unused = {file for old, _ in renewed for file in old.detail_files}
    of_renewed = {old.folder for old, _ in renewed}
    unused |= {file for file in strays if file.rpartition("/")[0] in of_renewed}
    folders += sorted(unused - {file for _, new in renewed for file in new.detail_files})
    return Note(folders, is_urgent=bool(gone or pruned)), in_use & {entry.batch for entry in gone}


def encoded(seq: int, manifest: Manifest, note: Note) -> bytes:
    edits = manifest.edits()
    live = [new for _, new in edits if new]
    left = [old for old, new in edits if old and (not new or new.run != old.run)]
    return log_files.encoded([log_files.rows_of(seq, live, left)], note)


def _append(store: Store, manifest: Manifest, note: Note, frees_room: bool) -> bool:
    seq = manifest.state.head + 1
    data = encoded(seq, manifest, note)
    # The work before may have taken so long that the number was used, and is free again.
    return log.current(store).head == seq - 1 and log.put(store, log.Span(seq, seq), data, frees_room)


def _drop_outdated_summaries(manifest: Manifest) -> None:
    """Those of a run whose traces have changed. A pruned run's stay, as they cannot be computed again."""
    names = {entry.run for pair in manifest.edits() for entry in pair if entry}
    for run in by_run(manifest.of_runs(names)).values():
        for entry in (entry for entry in run if entry.run_summaries):
            members = members_of(run, entry.run_summaries)
            if entry.is_pruned:
                manifest.put(replace(entry, members=members))
            elif entry.members != members or is_pruned(run):
                manifest.put(replace(entry, run_summaries=[], members=""))
