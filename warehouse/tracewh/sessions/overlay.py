"""A warehouse as it would be with some commits that go to a temporary folder, for a reader that cannot write."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tracewh.catalog.storage_sql import LOG_FOLDER
from tracewh.store.interface import Store, Stored
from tracewh.store.log import State
from tracewh.store.on_disk import DiskStore


class Overlay(DiskStore):
    """It is the temporary folder, through which the base's files can be read. The base is held to one state."""

    def __init__(self, base: Store, state: State, folder: Path) -> None:
        super().__init__(folder)
        self.location, self.sql_root = base.location, base.sql_root
        self._base = base
        self._log = [Stored(span.name, 0, 0) for span in state.cover]

    def listed(self, *folders: str) -> list[Stored]:
        return [*(self._log if LOG_FOLDER in folders else ()), *super().listed(*folders)]

    def paths(self, names: Sequence[str]) -> list[Path]:
        stored = [name for name in names if not (self.root / name).exists()]
        paths = dict(zip(stored, self._base.paths(stored)))
        return [paths.get(name) or self.root / name for name in names]

    def forget(self, name: str) -> None:
        self._base.forget(name)


@contextmanager
def overlaid(base: Store, state: State) -> Iterator[Overlay]:
    with tempfile.TemporaryDirectory(prefix="tracewh-") as folder:
        yield Overlay(base, state, Path(folder))
