"""Searches and sums within groups, for all groups at once. A position of `NONE` is no position."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

NONE = -1
BLOCK_ROWS = 1 << 16


class Sorted:
    """Times that rise within each of some groups, which rise too."""

    def __init__(self, group: np.ndarray, time: np.ndarray) -> None:
        self._group = group
        self._low, high = (int(time.min()) - 1, int(time.max()) + 1) if len(time) else (0, 1)
        self._span = high - self._low
        self._bits = self._span.bit_length()
        # Days of nanoseconds and a million groups do not fit in one number. Then times are a little coarser.
        self._shift = max(self._bits + (int(group.max(initial=0)) + 1).bit_length() - 62, 0)
        self._keys = self._key(group, time)

    def last_until(self, group: np.ndarray, time: np.ndarray) -> np.ndarray:
        return self._within(np.searchsorted(self._keys, self._key(group, time), "right") - 1, group)

    def first_from(self, group: np.ndarray, time: np.ndarray) -> np.ndarray:
        return self._within(np.searchsorted(self._keys, self._key(group, time), "left"), group)

    def _key(self, group: np.ndarray, time: np.ndarray) -> np.ndarray:
        offset = np.clip(time - self._low, 0, self._span) >> self._shift
        return group.astype(np.int64) << (self._bits - self._shift) | offset

    def _within(self, found: np.ndarray, group: np.ndarray) -> np.ndarray:
        if not len(self._keys):
            return np.full(len(found), NONE)
        is_found = (found >= 0) & (found < len(self._keys)) & (self._group.take(found, mode="clip") == group)
        return np.where(is_found, found, NONE)


def begins(*keys: np.ndarray) -> np.ndarray:
    """Where any of these differs from the row before."""
    found = np.zeros(len(keys[0]), bool)
    found[:1] = True
    for key in keys:
        found[1:] |= key[1:] != key[:-1]
    return found


def previous(group: np.ndarray) -> np.ndarray:
    return np.where(begins(group), NONE, np.arange(-1, len(group) - 1, dtype=np.int32))


def places_within(*keys: np.ndarray) -> np.ndarray:
    """How many earlier rows have the same keys as each."""
    order = np.lexsort(keys[::-1])
    is_first = begins(*(key[order] for key in keys))
    nth = np.empty(len(order), np.int64)
    nth[order] = np.arange(len(order)) - np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
    return nth


def running_max(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each group's rows lie together."""
    if not len(values):
        return values
    number, low = np.cumsum(begins(group)) - 1, int(values.min())
    span = int(values.max()) - low + 1
    if span * (int(number[-1]) + 1) >= 1 << 62:
        return np.concatenate(
            [np.maximum.accumulate(part) for part in np.split(values, np.flatnonzero(begins(group))[1:])]
        )
    return np.maximum.accumulate(values - low + number * span) - number * span + low


def medians(group: np.ndarray, values: np.ndarray, groups: int, default: int) -> np.ndarray:
    order = np.lexsort((values, group))
    counts = np.bincount(group, minlength=groups)
    middle = np.cumsum(counts) - (counts + 2) // 2
    return np.where(counts > 0, at(values[order], np.where(counts > 0, middle, NONE), default), default)


def at(values: np.ndarray, positions: np.ndarray, absent: int) -> np.ndarray:
    if not len(values):
        return np.full(len(positions), absent)
    found = values.take(positions).astype(np.result_type(values, absent), copy=False)
    found[positions < 0] = absent
    return found


def in_blocks(function: Callable[..., np.ndarray], *columns: np.ndarray) -> np.ndarray:
    """For work on each row by itself, whose arrays in between would be many times the size of its result."""
    starts = range(0, max(len(columns[0]), 1), BLOCK_ROWS)
    return np.concatenate([function(*(column[low : low + BLOCK_ROWS] for column in columns)) for low in starts])


def largest_of(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The position of each group's largest value."""
    order = np.lexsort((-values, group))
    return order[begins(group[order])]
