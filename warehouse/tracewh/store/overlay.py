"""A warehouse as it would be with some commits that go to a temporary folder, for a reader that cannot write."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from tracewh.store.layout import Store
from tracewh.store.log import State


class Overlay(Store):
    def __init__(self, base: Store, state: State, folder: Path) -> None:
        super().__init__(base.root)
        self._base = base
        self._top = Store(folder)
        self._log = [Path(span.name).name for span in state.cover]

    def names(self, folder: str) -> list[str]:
        """Of the log, which is held to the state that it had."""
        return [*self._log, *self._top.names(folder)]

    def path(self, name: str) -> Path:
        return own if (own := self._top.path(name)).exists() else self._base.path(name)

    def paths(self, names: Sequence[str]) -> list[Path]:
        return self._base.staged_paths(self._top.root, names)

    def put_folders(self, stage: Path, names: Iterable[str]) -> None:
        self._top.put_folders(stage, names)

    def put_new(self, name: str, data: bytes, may_use_reserve: bool = False) -> bool:
        return self._top.put_new(name, data)

    def hold(self, name: str) -> AbstractContextManager[None]:
        return nullcontext()

    def stage(self) -> AbstractContextManager[Path]:  # type: ignore[override]
        return self._top.stage()


@contextmanager
def overlaid(base: Store, state: State) -> Iterator[Overlay]:
    with tempfile.TemporaryDirectory(prefix="tracewh-") as folder:
        yield Overlay(base, state, Path(folder))
