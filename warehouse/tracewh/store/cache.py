"""Local copies of a bucket's files. They are never evidence about the bucket.

Beside each lies a note with its checksum and the object's tag, so that a copy which has changed is fetched again.
Files leave only while no command on this machine is reading that bucket.
"""

from __future__ import annotations

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from tracewh.catalog.storage_sql import BATCHES_FOLDER, EMPTY_BATCH, EMPTY_TRACE, LOG_FOLDER, TRACES_FOLDER
from tracewh.errors import UsageError
from tracewh.location import cache_folder
from tracewh.store import disk, stages

CACHED_FOLDERS = (LOG_FOLDER, TRACES_FOLDER, BATCHES_FOLDER)
DELETIONS_FILE = "deletions"
"""It is there while the cache may hold files that the bucket no longer has."""
DRAFTS_FOLDER = "drafts"
USUAL_GB = 10


def cache_bytes() -> int:
    try:
        return int(float(os.environ.get("TRACEWH_CACHE_GB") or USUAL_GB) * 1e9)
    except (ValueError, OverflowError):
        raise UsageError("TRACEWH_CACHE_GB must be a number of gigabytes, such as 20") from None


class Cache:
    def __init__(self, key: str) -> None:
        self.root = cache_folder() / "buckets" / key
        self.lock = self.root / stages.LOCK_FILE
        self._has_grown = False

    def has(self, name: str, tag: str | None = None) -> bool:
        """Whether its copy is as it was fetched, and with a tag, of that version of the object."""
        note = _note_of(self.root / name)
        with suppress(FileNotFoundError):
            checksum, _, noted_tag = note.read_text(encoding="utf-8", errors="replace").partition(" ")
            os.utime(note)  # its time tells which files were read longest ago
            return tag in (None, noted_tag) and checksum == disk.quick_checksum(self.root / name)
        return False

    def add(self, name: str, file: Path, tag: str) -> None:
        """The file is moved in."""
        target, checksum = self.root / name, disk.quick_checksum(file)
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)
        _note_of(target).write_text(f"{checksum} {tag}", encoding="utf-8")
        self._has_grown = True

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A place to download to."""
        with self.in_use():
            (self.root / DRAFTS_FOLDER).mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.root / DRAFTS_FOLDER) as folder:
                yield Path(folder, "draft")

    def drop(self, name: str) -> None:
        _drop(self.root / name)

    def names(self, folder: str) -> list[str]:
        return [file.relative_to(self.root).as_posix() for file in _files_under(self.root / folder)]

    def in_use(self) -> AbstractContextManager[None]:
        self.root.mkdir(parents=True, exist_ok=True)
        return disk.locked(self.lock, how=fcntl.LOCK_SH)

    def note_deletions(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        (self.root / DELETIONS_FILE).touch()

    def drop_deleted(self, files_in: Callable[[set[str]], set[str]]) -> None:
        """Drop the copies of files that the bucket no longer has. `files_in` lists some of its folders."""
        if not (self.root / DELETIONS_FILE).exists():
            return
        with suppress(BlockingIOError), _alone_in(self.root):
            cached = {name for folder in CACHED_FOLDERS for name in self.names(folder)}
            folders = {name.rpartition("/")[0] for name in cached} - {LOG_FOLDER, EMPTY_TRACE, EMPTY_BATCH}
            for name in cached - files_in({LOG_FOLDER}) - files_in(folders):
                if not name.startswith((EMPTY_TRACE, EMPTY_BATCH)):
                    self.drop(name)
            _drop_leftovers(self.root)
            (self.root / DELETIONS_FILE).unlink(missing_ok=True)

    def make_room(self, size: int) -> None:
        _trim(self.root.parent, cache_bytes() - size)

    def trim_if_grown(self) -> None:
        if self._has_grown and not disk.is_locked(self.lock):
            self._has_grown = False
            _trim(self.root.parent, cache_bytes())


def _trim(buckets: Path, most_bytes: int) -> None:
    """The files that were read longest ago go first. Those of a bucket in use stay."""
    files = []
    for root in buckets.glob("*"):
        with suppress(BlockingIOError), _alone_in(root):
            _drop_leftovers(root)
        for file in (file for folder in CACHED_FOLDERS for file in _files_under(root / folder)):
            with suppress(FileNotFoundError):
                note = _note_of(file).stat() if _note_of(file).exists() else None
                files.append(
                    (note.st_mtime if note else 0, file.stat().st_size + (note.st_size if note else 0), root, file)
                )
    excess = sum(size for _, size, _, _ in files) - most_bytes
    for _, size, root, file in sorted(files):
        if excess <= 0:
            return
        with suppress(BlockingIOError), _alone_in(root):
            _drop(file)
            excess -= size
            if file.parent.name == LOG_FOLDER:  # it could have told of deletions later
                (root / DELETIONS_FILE).touch()


def _alone_in(root: Path) -> AbstractContextManager[None]:
    return disk.locked(root / stages.LOCK_FILE, how=fcntl.LOCK_EX | fcntl.LOCK_NB)


def _drop_leftovers(root: Path) -> None:
    """Of commands that were killed."""
    for folder in (root / DRAFTS_FOLDER, *stages.abandoned_under(root)):
        disk.remove(folder)


def _files_under(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names if not name.endswith(".sum")]


def _note_of(file: Path) -> Path:
    return file.with_name(f".{file.name}.sum")


def _drop(file: Path) -> None:
    file.unlink(missing_ok=True)
    _note_of(file).unlink(missing_ok=True)
    if file.parent.parent.name == BATCHES_FOLDER or file.parent.parent.parent.name == TRACES_FOLDER:
        with suppress(OSError):  # it has other files
            file.parent.rmdir()
