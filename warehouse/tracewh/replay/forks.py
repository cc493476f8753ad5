"""Recorded graphs that fork. To the stream that it was launched on, a graph is one piece of work."""

from __future__ import annotations

import numpy as np

from tracewh.arrays import NONE, at, begins, largest_of
from tracewh.replay.device import CLOCK_SLACK_NS, Device
from tracewh.replay.graph import Edge, Graph


class Forks:
    """A branch is the work of one launch on one stream. Only launches with several are kept."""

    def __init__(self, device: Device) -> None:
        self._device = device
        work = np.flatnonzero(device.in_graph)
        work = work[np.argsort(device.call[work], kind="stable")]
        is_first = begins(device.call[work], device.stream[work])
        first, last = work[is_first], work[np.roll(is_first, -1)]
        is_forked = np.bincount(device.call[first])[device.call[first]] > 1
        self._first, self._last, self._call = first[is_forked], last[is_forked], device.call[first[is_forked]]

    def link(self, graph: Graph) -> None:
        """No branch begins before the earliest, and what follows that one on its stream waits for them all."""
        device = self._device
        trunk = largest_of(self._call, -device.start[self._first])[np.cumsum(begins(self._call)) - 1]
        branches = np.flatnonzero(trunk != np.arange(len(trunk)))
        trunk = trunk[branches]
        graph.link(Edge.ORDER, device.starts[self._first[trunk]], device.starts[self._first[branches]])
        following, last = np.minimum(self._last[trunk] + 1, len(device) - 1), self._last[branches]
        has_waited = (device.before[following] == self._last[trunk]) & (device.end[last] <= device.start[following])
        device.link_waits(following[has_waited], last[has_waited])

    def rejoined(self, waiter: np.ndarray, work: np.ndarray, until: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whatever waits for a graph's work waits for each branch that had ended by its time `until`."""
        call = np.where(self._device.in_graph[work], self._device.call[work], NONE)
        first, stop = (np.searchsorted(self._call, call, side) for side in ("left", "right"))
        row = np.repeat(np.arange(len(work)), stop - first)
        last = self._last[first[row] + np.arange(len(row)) - np.searchsorted(row, row)]
        has_ended = at(self._device.end, last, 0) <= until[row] + CLOCK_SLACK_NS
        return np.append(waiter, waiter[row][has_ended]), np.append(work, last[has_ended])
