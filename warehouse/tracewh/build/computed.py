"""The tables whose rows are computed in Python. Each has a SQL file too, with its columns and what it reads."""

from __future__ import annotations

from collections.abc import Iterator

from tracewh.build.coverage import coverage
from tracewh.build.inputs import Rows
from tracewh.build.slices import slices
from tracewh.replay import memory
from tracewh.replay.stored import StoredReplay
from tracewh.store.connection import Connection


class Computed:
    """For one build. `is_alone` says that no other query runs meanwhile, so that memory can be handed back."""

    def __init__(self, is_alone: bool) -> None:
        self._is_alone = is_alone
        self._replay: StoredReplay | None = None

    def rows_of(self, name: str, connection: Connection) -> Iterator[Rows]:
        makers = {"_coverage": coverage, "_slices": slices, "_path": self._path, "_replayed_steps": self._gains}
        if self._is_alone:
            memory.from_duckdb(connection)
            memory.from_numpy()
        return makers[name](connection)

    def _path(self, connection: Connection) -> Iterator[Rows]:
        self._replay = StoredReplay(connection, self._is_alone)
        return (Rows(*part) for part in self._replay.stretches())

    def _gains(self, connection: Connection) -> Iterator[Rows]:
        """The graph that gave the path is used again."""
        replay, self._replay = self._replay or StoredReplay(connection, self._is_alone), None
        yield Rows(*replay.gains(connection))
