"""A warehouse in a folder. Hard links make a put conditional, and `flock` tells what is in use."""

from __future__ import annotations

import errno
import fcntl
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from tracewh.errors import TracewhError
from tracewh.store import disk, stages
from tracewh.store.interface import Store, Stored

RESERVE_FILE = "reserve"
"""Room for one commit, so that `rm` works on a full disk."""
RESERVE_BYTES = 1 << 18
NOTHING_TO_READ = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR)


class DiskStore(Store):
    def __init__(self, root: Path) -> None:
        super().__init__(Path(os.path.abspath(root)), os.path.abspath(root))

    def top(self) -> list[Stored]:
        return list(self._described(path.name for path in self.root.glob("*")))

    def listed(self, *folders: str) -> list[Stored]:
        return [file for folder in folders for file in self._described(self._files_under(folder))]

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except OSError as error:
            if error.errno not in NOTHING_TO_READ:
                raise
            return None

    def paths(self, names: Sequence[str]) -> list[Path]:
        return [self.root / name for name in names]

    def now(self) -> float:
        return time.time()

    def refusal(self) -> TracewhError | None:
        is_writable = os.access(self.root, os.W_OK) or not self.root.exists()
        return None if is_writable and not self.is_read_only else TracewhError(f"{self.location} is read-only")

    def stage(self) -> AbstractContextManager[Path]:
        return stages.stage_under(self.root)

    def put_folders(self, stage: Path, names: Iterable[str]) -> None:
        targets = {stage / name: self.root / name for name in names}
        for staged, target in targets.items():
            disk.move_folder(staged, target)
        for parent in {target.parent for target in targets.values()}:
            disk.flush(parent)

    def put_new(self, name: str, data: bytes, frees_room: bool = False) -> bool:
        try:
            with self.stage() as stage:
                return self._link(disk.write(stage / "new", data), name)
        except OSError as error:
            if not frees_room or error.errno not in disk.NO_ROOM or not self._has_reserve():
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

    def put(self, name: str, data: bytes) -> None:
        with self.stage() as stage:
            disk.move(disk.write(stage / "new", data), self.root / name)

    def delete(self, *names: str) -> None:
        for name in names:
            disk.remove(self.root / name)

    def delete_folders(self, *names: str) -> None:
        self.delete(*names)

    def retire(self, names: Sequence[str]) -> None:
        """A slow writer holds the commit that it started from, so no later one is retired."""
        self.delete(*names)

    @contextmanager
    def hold(self, name: str) -> Iterator[bool]:
        with ExitStack() as stack:
            with suppress(OSError):  # it is gone already, or the file system has no locks
                stack.enter_context(disk.locked(self.root / name, "rb", fcntl.LOCK_SH))
            yield True

    def is_held(self, name: str) -> bool:
        return disk.is_locked(self.root / name)

    def abandoned_stages(self) -> list[str]:
        return [stage.relative_to(self.root).as_posix() for stage in stages.abandoned_under(self.root)]

    def keep_reserve(self) -> None:
        if not self._has_reserve():
            self.put(RESERVE_FILE, os.urandom(RESERVE_BYTES))  # zeros would be compressed away

    def _has_reserve(self) -> bool:
        with suppress(FileNotFoundError):
            status = (self.root / RESERVE_FILE).stat()
            return status.st_size == RESERVE_BYTES and status.st_nlink == 1  # a backup may share it by a hard link
        return False

    def _files_under(self, folder: str) -> list[str]:
        """A folder that may not be read is an error, as it must not pass for an empty one."""
        try:
            with os.scandir(self.root / folder) as found:
                children = [(f"{folder}/{child.name}", child.is_dir(follow_symlinks=False)) for child in found]
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [file for name, is_folder in children for file in (self._files_under(name) if is_folder else [name])]

    def _described(self, names: Iterable[str]) -> Iterator[Stored]:
        for name in names:
            with suppress(FileNotFoundError):
                status = os.stat(f"{self.root}/{name}")
                yield Stored(name, status.st_size, status.st_mtime)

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
            with disk.locked(self.root / stages.STAGING_LOCK):
                if target.exists():
                    return False
                os.rename(draft, target)
        with suppress(OSError):  # others can see it already, so it cannot fail any more
            disk.flush(target.parent)
        return True
