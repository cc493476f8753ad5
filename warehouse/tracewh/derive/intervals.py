"""Unions of intervals, and the sweep over them. Every figure of busy or idle time comes from here.

An interval holds its start and not its end. The functions work on many groups at once, such as the GPUs of a
thousand traces, so that nothing is done in Python for each.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tracewh.arrays import Sorted, at, begins, running_max

Measure = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def uncovered_starts(group: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Where each interval leaves those before it behind. Each group's intervals lie together, in order of start.

    For [0, 5), [2, 3) and [4, 9), that is at 0, 5 and 5.
    """
    # The latest end so far, and not the last one's: a long kernel can outlast several later ones.
    latest_end = np.roll(running_max(group, end), 1)
    return np.where(begins(group), start, np.maximum(start, latest_end))


def added_lengths(group: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """What each interval adds to the union of those before it, in the same order. Their sum is the union's length."""
    return np.maximum(end - uncovered_starts(group, start, end), 0)


def gaps_before(group: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """For how long nothing was covered before each interval, in the same order. It is 0 for a group's first."""
    return np.where(begins(group), 0, np.maximum(start - np.roll(running_max(group, end), 1), 0))


def lengths_alone(group: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """For how long each interval is the only one, in the same order."""
    own_start = uncovered_starts(group, start, end)
    # What an interval shares with those before it. The union of these is where two or more overlap.
    is_shared = own_start > start
    shared = Union(group[is_shared], start[is_shared], np.minimum(own_start, end)[is_shared])
    return end - start - shared.between(group, start, end)


class Union:
    """Of each group's intervals, which may come in any order."""

    def __init__(self, group: np.ndarray, start: np.ndarray, end: np.ndarray) -> None:
        order = np.lexsort((start, group))
        self._group, start, end = group[order], start[order], end[order]
        self._start, self._length = uncovered_starts(self._group, start, end), added_lengths(self._group, start, end)
        self._before = np.append(0, np.cumsum(self._length))
        self._starts = Sorted(self._group, self._start)

    def between(self, group: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """How much of each of these other intervals it covers."""
        return self._until(group, end) - self._until(group, start)

    def share(self, group: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return self.between(group, start, end) / np.maximum(end - start, 1)

    def _until(self, group: np.ndarray, time: np.ndarray) -> np.ndarray:
        last = self._starts.last_until(group, time)
        inside = self._before[last] + np.minimum(time - at(self._start, last, 0), at(self._length, last, 0))
        return np.where(last >= 0, inside, self._before[np.searchsorted(self._group, group)])


class Sweep:
    """One axis, cut at some times. Slice i runs from `cuts[i]` to `cuts[i + 1]`.

    No interval starts or ends inside a slice, so each set of intervals covers a slice wholly or not at all.
    """

    def __init__(self, *edges: np.ndarray) -> None:
        times = np.concatenate(edges)
        times.sort()
        self.cuts = times[begins(times)]

    def __len__(self) -> int:
        return max(len(self.cuts) - 1, 0)

    def is_cut_by(self, *edges: np.ndarray) -> np.ndarray:
        """For each slice: whether it starts at one of these times."""
        found = np.zeros(len(self.cuts), bool)
        for times in edges:
            found[self.cuts.searchsorted(times)] = True
        return found[:-1]

    def is_covered_by(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """For each slice: whether more of these intervals have started than have ended. Their edges must be cuts."""
        changes = np.zeros(len(self.cuts), np.int32)
        np.add.at(changes, self.cuts.searchsorted(start), np.int32(1))
        np.add.at(changes, self.cuts.searchsorted(end), np.int32(-1))
        return changes.cumsum(dtype=np.int32)[:-1] > 0
