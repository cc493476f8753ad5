"""Before a writer puts folders in place, it lists them in `staging/ID/placed`, until it has committed them.

So a folder that no commit names is either claimed, and may be deleted once its writer is dead, or it is one that the
log has lost, and is never deleted.
"""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tracewh.catalog.storage_sql import BATCHES_FOLDER
from tracewh.errors import TracewhError
from tracewh.store import log
from tracewh.store.entries import FOLDER, trace_key
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.store.stages import CLAIM_FILE, STAGING_FOLDER


class Claim:
    """Of one commit."""

    def __init__(self, store: Store, stage: Path) -> None:
        self._store, self._stage = store, stage
        self._name = f"{STAGING_FOLDER}/{stage.name}/{CLAIM_FILE}"
        self._placed: set[str] = set()

    def place(self, folders: Collection[str]) -> None:
        """Put in place those of these folders that are in the stage."""
        if self._placed and self._store.read(self._name) is None:
            raise TracewhError("this command was paused for so long that its files were cleared away; run it again")
        if staged := sorted(folder for folder in folders if (self._stage / folder).exists()):
            self._placed.update(staged)
            self._store.put(self._name, "\n".join(sorted(self._placed)).encode())
            self._store.put_folders(self._stage, staged)

    def release(self, committed: Collection[str]) -> None:
        """A commit that lost a race may need fewer folders than it had placed."""
        if self._placed:
            with suppress(OSError, TracewhError):  # the commit stands, and a later writer clears up
                _delete_unnamed(self._store, self._placed - set(committed))
                self._store.delete(self._name)


def claimed(store: Store) -> set[str]:
    claims = (file.name for file in store.listed(STAGING_FOLDER) if file.name.endswith(f"/{CLAIM_FILE}"))
    return {folder for claim in claims for folder in _folders_in(store, claim)}


def clear_abandoned(store: Store) -> None:
    for stage in store.abandoned_stages():
        with suppress(PermissionError):  # another user's
            _delete_unnamed(store, _folders_in(store, f"{stage}/{CLAIM_FILE}"))
            store.delete_folders(stage)


def _folders_in(store: Store, claim: str) -> set[str]:
    return set(filter(FOLDER.fullmatch, (store.read(claim) or b"").decode(errors="replace").split()))


def _delete_unnamed(store: Store, folders: set[str]) -> None:
    if not folders:
        return
    with log.held(store) as state:
        manifest = Manifest(state)
        names = ((folder.startswith(BATCHES_FOLDER), folder.rpartition("/")[2]) for folder in folders)
        manifest.load(("batch", int(name)) if is_batch else trace_key(name) for is_batch, name in names)
        named = {folder for entry in manifest.after.values() for folder in entry.folders}
        store.delete_folders(*sorted(folders - named))
