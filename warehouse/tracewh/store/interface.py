"""What a warehouse needs of the place that holds its files: a folder on a disk, or a prefix in a bucket.

Commits, checks, repairs, pruning and copying are written once, on top of this. A name is a file's path within the
warehouse, such as `log/000000000007.parquet`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from tracewh.errors import TracewhError, UsageError


class Stored(NamedTuple):
    name: str
    size: int
    modified: float

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]


class GoneError(TracewhError):
    """A file that a state names is not there. Another writer may just have deleted it."""


class Store(ABC):
    def __init__(self, root: Path, location: str) -> None:
        self.root = root
        """The local folder in which `paths` lie."""
        self.sql_root = root
        """The folder that SQL takes for the warehouse's."""
        self.location = location
        """As the user names it."""
        self.is_read_only = False
        """Whether the user has asked that nothing be written, be it only a summary that is missing."""
        if "\\" in str(root) or str(root).encode(errors="replace").decode() != str(root):
            raise UsageError(f"{root}: DuckDB cannot read a path with a backslash or invalid UTF-8 in it")

    # Listing and reading

    @abstractmethod
    def top(self) -> list[Stored]:
        """The files and folders at the top. Afterwards, the user's own views and rules can be read under `root`."""

    @abstractmethod
    def listed(self, *folders: str) -> list[Stored]:
        """All files under these folders."""

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """What the warehouse itself holds, never a cached copy. None if there is no such file."""

    @abstractmethod
    def paths(self, names: Sequence[str]) -> list[Path]:
        """Local files to query, which may be cached copies. They last while a `hold` does."""

    @abstractmethod
    def now(self) -> float:
        """The time by the clock that dates the files, or a little earlier."""

    # Writing

    @abstractmethod
    def refusal(self) -> TracewhError | None:
        """Why it cannot be written to."""

    @abstractmethod
    def stage(self) -> AbstractContextManager[Path]:
        """A local folder for work in progress, which no view reads."""

    @abstractmethod
    def put_folders(self, stage: Path, names: Iterable[str]) -> None:
        """Move these folders in from the stage, where they have the same names. One that exists gains the files."""

    @abstractmethod
    def put_new(self, name: str, data: bytes, frees_room: bool = False) -> bool:
        """Make this file, whole, unless it exists. Of several who try at once, one succeeds.

        A commit that `frees_room` must work on a full disk too.
        """

    @abstractmethod
    def put(self, name: str, data: bytes) -> None:
        """Make or replace this file, at one stroke."""

    # Deleting

    @abstractmethod
    def delete(self, *names: str) -> None: ...

    @abstractmethod
    def delete_folders(self, *names: str) -> None: ...

    @abstractmethod
    def retire(self, names: Sequence[str]) -> None:
        """Delete files of the log, in such a way that no slow writer's `put_new` can take their names again."""

    # Telling what is in use

    @abstractmethod
    def hold(self, name: str) -> AbstractContextManager[bool]:
        """Say that this commit is being read. It takes no right to write. Gives whether writers can see the hold."""

    @abstractmethod
    def is_held(self, name: str) -> bool: ...

    @abstractmethod
    def abandoned_stages(self) -> list[str]:
        """The folders in `staging/` of writers that were killed, or that failed in a commit."""

    # Only a store with a cache has anything to do for these.

    def forget(self, name: str) -> None:  # noqa: B027
        """Drop the cached copy of this file."""

    def room(self) -> float:
        """How many bytes of files `paths` can give at a time."""
        return math.inf

    def make_room(self, size: int) -> None:  # noqa: B027
        """For so many more, without going over that bound."""
