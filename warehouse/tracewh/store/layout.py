"""A warehouse's folder, and the few things that are done to the files in it.

They are those that a bucket offers too: list, put, put only if absent, and delete. No stored file ever changes.
Locks only tell what is still in use, so that the rest can be cleared at once.
"""

from __future__ import annotations

import fcntl
import os
import secrets
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from tracewh import catalog
from tracewh.catalog.storage_sql import LOG_FOLDER, empty_file
from tracewh.errors import TracewhError, UsageError
from tracewh.location import INCOMING_FOLDER
from tracewh.store import disk

FORMAT_VERSION = 2
MARK_FILE = "tracewh.json"
LOCK_FILE = "lock"
STAGING_LOCK = "staging.lock"
MIGRATION_FILE = "migration"
"""It is there from the start of a migration until the old format's files are gone."""
STAGING_FOLDER = "staging"
PLACED_FILE = "placed"
"""In a stage: the folders that it has put in place, and not yet committed."""
RESERVE_FILE = "reserve"
RESERVE_BYTES = 1 << 18
FIRST_COMMIT = f"{LOG_FOLDER}/{0:012}.parquet"
# What a user may prepare, and what an interrupted creation leaves.
ALLOWED_BEFORE_CREATION = {
    *("queries", "kernel_classes.toml", "device_peaks.csv", INCOMING_FOLDER, "lost+found"),
    *(STAGING_LOCK, LOG_FOLDER, STAGING_FOLDER, MARK_FILE),
}


class Mark(msgspec.Struct):
    format: int


class GoneError(TracewhError):
    """A file that a state names has been deleted."""


class Store:
    has_locks = True
    grace_seconds = 600.0
    """A stock shell holds no state, and fails if a file goes between its glob and its read. So files seldom go."""

    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.abspath(root))
        self.location = str(self.root)
        """As the user names it."""
        self.database = self.root / "warehouse.duckdb"
        self.staging = self.root / STAGING_FOLDER
        if "\\" in str(self.root) or not _is_unicode(str(self.root)):
            raise UsageError(f"{root}: DuckDB cannot read a path with a backslash or invalid UTF-8 in it")

    def exists(self) -> bool:
        return (self.root / MARK_FILE).is_file()

    def is_writable(self) -> bool:
        return os.access(self.root, os.W_OK)

    def check_writable(self) -> None:
        if not self.is_writable():
            raise TracewhError(f"{self.location} is read-only")

    def format(self) -> int:
        if not self.exists():
            raise TracewhError(
                f"there is no warehouse at {self.location}: make one with `tracewh ingest`, or name it with -w"
            )
        try:
            version = msgspec.json.decode((self.root / MARK_FILE).read_bytes(), type=Mark).format
        except msgspec.DecodeError as error:
            raise TracewhError(f"{self.root / MARK_FILE} is damaged ({error})") from None
        if version > FORMAT_VERSION:
            raise TracewhError(
                f"{self.location} has format version {version}, which is newer than this tracewh reads "
                f"(up to {FORMAT_VERSION}): upgrade tracewh"
            )
        return version

    def create(self) -> None:
        if self.exists():
            return
        self.root.mkdir(parents=True, exist_ok=True)
        names = {name for name in os.listdir(self.root) if name[0] != "."}
        if names - ALLOWED_BEFORE_CREATION and not self.exists():
            raise TracewhError(f"{self.root} holds other files and is no warehouse: name a new or empty folder")
        self.begin_log()
        self.mark()

    def begin_log(self) -> None:
        builtin = catalog.load()
        self.put_new(FIRST_COMMIT, (builtin.empty_warehouse / empty_file(builtin.relations["_log"])).read_bytes())

    def mark(self) -> None:
        self.overwrite(MARK_FILE, msgspec.json.encode(Mark(FORMAT_VERSION)) + b"\n")

    def load_catalog(self) -> catalog.Catalog:
        return catalog.load(self.root / "queries", self.root / "device_peaks.csv")

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(self.root / folder)
        except FileNotFoundError:
            return []

    def path(self, name: str) -> Path:
        """Where a stored file or folder can be read."""
        return self.root / name

    def paths(self, names: Sequence[str]) -> list[Path]:
        """Of files, which are asked for together as that may be quicker."""
        return [self.root / name for name in names]

    def staged_paths(self, stage: Path, names: Sequence[str]) -> list[Path]:
        """The same, but of the stage where that has them."""
        stored = [name for name in names if not (stage / name).exists()]
        paths = dict(zip(stored, self.paths(stored)))
        return [paths.get(name) or stage / name for name in names]

    def has(self, name: str) -> bool:
        return self.path(name).exists()

    def age(self, name: str) -> float:
        """Of a file of the log, in seconds."""
        try:
            return time.time() - self.path(name).stat().st_mtime
        except FileNotFoundError:
            return 0

    def folders(self, pattern: str) -> set[str]:
        """Such as `batches/*`."""
        return {path.relative_to(self.root).as_posix() for path in self.root.glob(pattern)}

    def size(self, folders: Collection[str]) -> int:
        return sum(file.stat().st_size for folder in folders for file in self.path(folder).glob("*"))

    def put_folders(self, stage: Path, names: Iterable[str]) -> None:
        """Each is in `stage` under the same name. One that is there already gains the files."""
        targets = {stage / name: self.root / name for name in names}
        for staged, target in targets.items():
            disk.make_folder(target.parent)
            if target.exists():
                for file in staged.iterdir():
                    disk.move(file, target / file.name)
                staged.rmdir()
            else:
                os.rename(staged, target)
        for parent in {target.parent for target in targets.values()}:
            disk.flush(parent)

    def put_new(self, name: str, data: bytes, may_use_reserve: bool = False) -> bool:
        """Make this file, whole, unless it exists. Of several who try at once, one succeeds."""
        try:
            with self.stage() as stage:
                return self._link(disk.write(stage / "new", data), name)
        except OSError as error:
            if not may_use_reserve or error.errno not in disk.NO_ROOM or not self._has_reserve():
                raise
        reserve = self.root / f"{RESERVE_FILE}-in-use"
        os.rename(self.root / RESERVE_FILE, reserve)  # so that only one takes it
        try:
            with reserve.open("r+b") as file:  # in place, which takes no new block
                file.write(data)
                file.truncate()
            disk.flush(reserve)
            return self._link(reserve, name)
        finally:
            disk.remove(reserve)

    def overwrite(self, name: str, data: bytes) -> None:
        """For the few files that the manifest does not name."""
        with self.stage() as stage:
            disk.move(disk.write(stage / "new", data), self.root / name)

    def delete(self, *names: str) -> None:
        for name in names:
            disk.remove(self.root / name)

    def keep_reserve(self) -> None:
        """Room for one commit, so that `rm` works on a full disk. Zeros would be compressed away."""
        if not self._has_reserve():
            self.overwrite(RESERVE_FILE, os.urandom(RESERVE_BYTES))

    def hold(self, name: str) -> AbstractContextManager[None]:
        """Say that this file is in use. It takes no right to write."""
        return disk.locked(self.root / name, "rb", fcntl.LOCK_SH)

    def is_held(self, name: str) -> bool:
        return disk.is_locked(self.root / name)

    def lock(self) -> AbstractContextManager[None]:
        return disk.locked(self.root / LOCK_FILE)

    @contextmanager
    def stage(self) -> Iterator[Path]:
        """A folder outside every glob, on the warehouse's file system. It outlives no command that ends."""
        folder = self.staging / secrets.token_hex(8)
        with ExitStack() as stack:
            disk.make_folder(self.staging)
            with disk.locked(self.root / STAGING_LOCK, how=fcntl.LOCK_SH):  # until it has a lock of its own
                folder.mkdir()
                stack.callback(self._discard, folder)
                stack.enter_context(disk.locked(folder / LOCK_FILE))
            yield folder

    def abandoned_stages(self) -> list[Path]:
        """Those of commands that were killed, or that failed in a commit."""
        folders = [self.staging / name for name in self.names(STAGING_FOLDER)]
        if disk.is_locked(self.root / STAGING_LOCK):
            return []
        return [folder for folder in folders if not disk.is_locked(folder / LOCK_FILE)]

    def _discard(self, stage: Path) -> None:
        with suppress(OSError):  # the next writer clears it
            if not (stage / PLACED_FILE).exists():
                disk.remove(stage)

    def _has_reserve(self) -> bool:
        with suppress(FileNotFoundError):
            status = (self.root / RESERVE_FILE).stat()
            return status.st_size == RESERVE_BYTES and status.st_nlink == 1  # a backup may share it by a hard link
        return False

    def _link(self, draft: Path, name: str) -> bool:
        target = self.root / name
        disk.make_folder(target.parent)
        try:
            os.link(draft, target)
        except FileExistsError:
            return False
        except OSError as error:
            if error.errno not in disk.NO_LINKS:
                raise
            with disk.locked(self.root / STAGING_LOCK):
                if target.exists():
                    return False
                os.rename(draft, target)
        with suppress(OSError):  # others can see it already, so it cannot fail any more
            disk.flush(target.parent)
        return True


def _is_unicode(text: str) -> bool:
    return text.encode(errors="replace").decode() == text
