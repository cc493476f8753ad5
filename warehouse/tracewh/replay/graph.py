"""Points in time, and edges between them. A point is at the latest of its sources' times plus the edge's lag."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from tracewh.arrays import NONE


class Edge(IntEnum):
    """The subject of each is a call, or from `LAUNCH` on, GPU work. Up to `GAP_IF_WORK`, its lag is the host's work."""

    GAP = 0
    """The host between two calls."""
    CALL = 1
    RESUME = 2
    """The host goes on after work that it waited for without a sync."""
    RESUME_IF_WAIT = 3
    GAP_IF_WORK = 4
    """The two readings of a stretch that may be such a wait. A replay has one of them."""
    BLOCKING = 5
    BACKPRESSURE = 6
    LAUNCH = 7
    STAGING = 8
    """The host prepares a copy."""
    STREAM = 9
    WAIT = 10
    POSSIBLE_WAIT = 11
    """One that the trace allows, but does not show."""
    WORK = 12
    ARRIVAL = 13
    TRANSFER = 14
    """From the last arrival at a collective to its end."""
    ORDER = 15
    """It takes no time."""
    BETWEEN_GRAPHS = 16
    """It holds only once each step is a graph."""
    CROWDED = 17
    """Work that is ready queues for the GPU behind other work, which is the subject. Nothing orders the two."""


class Graph:
    def __init__(self) -> None:
        self.points = 0
        self._points: list[tuple[np.ndarray, np.ndarray]] = []
        self._edges: dict[str, list[np.ndarray]] = {name: [] for name in ("source", "target", "lag", "kind", "subject")}

    def add_points(self, process: np.ndarray, time: np.ndarray) -> np.ndarray:
        self._points.append((process, time))
        self.points += len(time)
        return np.arange(self.points - len(time), self.points, dtype=np.int32)

    def link(
        self,
        kind: Edge,
        source: np.ndarray,
        target: np.ndarray,
        lag: np.ndarray | int = 0,
        subject: np.ndarray | int = NONE,
    ) -> None:
        """Where both ends exist."""
        is_real = (source >= 0) & (target >= 0)
        types = (np.int32, np.int32, np.int64, np.int8, np.int32)
        for parts, values, dtype in zip(self._edges.values(), (source, target, lag, int(kind), subject), types):
            parts.append(np.broadcast_to(values, source.shape)[is_real].astype(dtype, copy=False))

    def take_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Each point's process and time."""
        processes, times = zip(*self._points)
        self._points = []
        return np.concatenate(processes, dtype=np.int32), np.concatenate(times)

    def take_edges(self, column: str) -> np.ndarray:
        return np.concatenate(self._edges.pop(column))
