"""The folders from which an agent may read profiles."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from tracewh.errors import TracewhError


def located(name: str, folders: Sequence[Path]) -> Path | None:
    """The real path of a profile within the folders. Of a path outside them, not even its existence is told."""
    found = candidates(name, folders)
    if len(found) > 1:
        raise TracewhError(f"{name} can mean {' or '.join(map(str, found))}: give the whole path")
    if not found:
        return None
    (path,) = found
    # SQLite's log is read from beside its file, and a folder's links are followed.
    beside = [Path(f"{path}-wal"), *(path.rglob("*") if path.is_dir() else ())]
    links = (one for one in beside if one.is_symlink())
    if link := next((one for one in links if not _is_plain_link(one, folders)), None):
        raise TracewhError(f"{link} is a link to a folder, or out of the allowed folders: name one profile")
    return path


def candidates(name: str, folders: Sequence[Path]) -> list[Path]:
    paths = [Path(os.path.realpath(base / name)) for base in (Path(), *folders) if "\0" not in name]
    return [path for path in dict.fromkeys(paths) if _is_within(path, folders) and os.path.exists(path)]


def stamp(path: Path) -> object:
    """It differs once the profile has been captured again."""
    files = sorted(file for file in [path, Path(f"{path}-wal"), *path.rglob("*")] if file.is_file())
    return tuple((str(file), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files)


def advice(folders: Sequence[Path]) -> str:
    if folders:
        return f"Profiles are read only from {', '.join(shlex.quote(str(folder)) for folder in folders)}."
    return "To read a profile's file, ingest it with `tracewh ingest`, or start the server with --profiles FOLDER."


def _is_within(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _is_plain_link(link: Path, folders: Sequence[Path]) -> bool:
    return not link.is_dir() and _is_within(Path(os.path.realpath(link)), folders)
