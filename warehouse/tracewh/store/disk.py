"""Writing files so that a crash leaves the old state or the new one."""

from __future__ import annotations

import errno
import fcntl
import functools
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from isal.isal_zlib import crc32

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
NO_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EMLINK, errno.EXDEV)


def flush(path: Path) -> None:
    """Wait until a file's content, or a folder's names, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write(path: Path, data: bytes) -> Path:
    path.write_bytes(data)
    flush(path)
    return path


def move(source: Path, target: Path) -> None:
    """A file that is there is replaced at one stroke. Whoever has it open keeps the old one."""
    make_folder(target.parent)
    os.replace(source, target)
    flush(target.parent)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        flush(folder.parent)


def link_folder(source: Path, target: Path) -> None:
    """The same files under a second name, at no cost in space where the file system has hard links."""
    shutil.rmtree(target, ignore_errors=True)  # from a try that was interrupted
    make_folder(target)
    for file in source.glob("*"):
        try:
            os.link(file, target / file.name)
        except OSError:
            flush(shutil.copyfile(file, target / file.name))
    flush(target)


def move_folder(source: Path, target: Path) -> None:
    """One that is there already gains the files. The caller flushes the target's parent."""
    make_folder(target.parent)
    if target.exists():
        for file in source.iterdir():
            move(file, target / file.name)
        source.rmdir()
    else:
        os.rename(source, target)


def remove(path: Path) -> None:
    with suppress(FileNotFoundError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def quick_checksum(path: Path) -> str:
    return _quick_checksum(path, version_of(path))


def version_of(path: Path) -> tuple[int, int, int]:
    """It changes whenever the file is written to or replaced, so a checksum is worked out once for each."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


@functools.lru_cache(maxsize=4096)
def _quick_checksum(path: Path, _version: object) -> str:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = crc32(block, crc)
    return f"{crc:08x}"


@contextmanager
def locked(path: Path, mode: str = "ab", how: int = fcntl.LOCK_EX) -> Iterator[None]:
    """The system frees the lock when its holder dies."""
    with path.open(mode) as file:
        fcntl.flock(file, how)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)


def is_locked(path: Path) -> bool:
    try:
        with locked(path, "rb", fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True
    except OSError as error:  # NFS locks only files that are open for writing
        return error.errno == errno.EBADF and _is_locked_for_writing(path)


def _is_locked_for_writing(path: Path) -> bool:
    try:
        with locked(path, "r+b", fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
    except OSError:
        return True
