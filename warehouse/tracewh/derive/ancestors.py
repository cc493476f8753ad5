"""Walk from ranges on the host to the ranges around them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tracewh.derive import frames
from tracewh.derive.event_tables import EventTables

MOST_LEVELS = 1000
MIX = np.uint64(0x9E3779B97F4A7C15)


class Ancestors:
    def __init__(self, tables: EventTables) -> None:
        self._columns, self._names = tables.columns, tables.names
        self._labels: dict[int, str] = {}
        self._label_hashes = np.zeros(len(self._names) + 1, np.uint64)

    def levels(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """From these ranges outwards: the positions of those that go on, and the range that each has there."""
        pending = np.flatnonzero(rows >= 0)
        level = rows[pending]
        for _ in range(MOST_LEVELS):
            if not len(pending):
                return
            yield pending, level
            level = self._columns["parent"][level]
            pending, level = pending[level >= 0], level[level >= 0]

    def outwards(self, row: int) -> list[int]:
        """A range and those around it."""
        rows: list[int] = []
        parent = self._columns["parent"]
        while row >= 0 and len(rows) < MOST_LEVELS:
            rows.append(row)
            row = parent.item(row)
        return rows

    def hashes(self, rows: np.ndarray) -> np.ndarray:
        """Equal for ranges with the same labels from the outermost in."""
        distinct, inverse = np.unique(rows, return_inverse=True)
        hashes = np.zeros(len(distinct), np.uint64)
        for pending, level in self.levels(distinct):
            codes = self._columns["name"][level]
            new = np.unique(codes[self._label_hashes[codes] == 0])
            self._label_hashes[new] = [hash(self.label(code)) % (1 << 64) | 1 for code in new.tolist()]
            mixed = (hashes[pending] + self._label_hashes[codes]) * MIX
            hashes[pending] = mixed ^ (mixed >> np.uint64(29))
        return hashes[inverse]

    def label(self, code: int) -> str:
        if code not in self._labels:
            self._labels[code] = frames.label(self._names[code]) if code >= 0 else "?"
        return self._labels[code]
