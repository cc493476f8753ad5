"""Local folders for work in progress. Each is locked while its command lives, so a killed one's can be told."""

from __future__ import annotations

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tracewh.store import disk

STAGING_FOLDER = "staging"
STAGING_LOCK = "staging.lock"
LOCK_FILE = "lock"
CLAIM_FILE = "placed"
"""See `claims.py`. A stage that has this file is left for the next writer to clear up."""


@contextmanager
def stage_under(root: Path) -> Iterator[Path]:
    folder = root / STAGING_FOLDER / secrets.token_hex(8)
    with ExitStack() as stack:
        disk.make_folder(folder.parent)
        with disk.locked(root / STAGING_LOCK, how=fcntl.LOCK_SH):  # until it has a lock of its own
            folder.mkdir()
            stack.callback(_discard, folder)
            stack.enter_context(disk.locked(folder / LOCK_FILE))
        yield folder


def abandoned_under(root: Path) -> list[Path]:
    folders = list((root / STAGING_FOLDER).glob("*"))
    if disk.is_locked(root / STAGING_LOCK):
        return []
    return [folder for folder in folders if not disk.is_locked(folder / LOCK_FILE)]


def _discard(stage: Path) -> None:
    with suppress(OSError):  # the next writer clears it
        if not (stage / CLAIM_FILE).exists():
            disk.remove(stage)
