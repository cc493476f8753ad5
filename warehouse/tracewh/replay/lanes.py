"""Which threads take turns, as a training loop and autograd's thread do, and so share one order of calls."""

from __future__ import annotations

import numpy as np

from tracewh.arrays import begins, running_max
from tracewh.replay.recording import Columns

MOST_THREADS = 8
"""So many of a process are tried for its main lane."""


def lanes_of(calls: Columns, processes: int, compute_ns: np.ndarray) -> np.ndarray:
    """Of each call. A process's main lane has its number; every other thread has a lane of its own.

    The main lane begins as the thread whose calls launch the most compute, `compute_ns`. Each other thread, in that
    order, is held against the lane alone: a loader that runs beside two threads must not hide that they take turns.
    """
    process = calls["process"]
    keys, thread = np.unique(process.astype(np.int64) << 32 | calls["thread"], return_inverse=True)
    owner, counts = keys >> 32, np.bincount(thread, minlength=len(keys))
    order = np.lexsort((-counts, -np.bincount(thread, compute_ns, len(keys)), owner))
    place = np.empty(len(keys), np.int64)
    place[order] = np.arange(len(keys)) - np.searchsorted(owner, owner[order])
    is_main = place == 0
    for nth in range(1, min(int(place.max(initial=0)) + 1, MOST_THREADS)):
        is_tried = place == nth
        rows = np.flatnonzero((is_main | is_tried)[thread])
        turns, clashes = _turns(
            process[rows], is_tried[thread[rows]], calls["start"][rows], calls["end"][rows], processes
        )
        is_main |= is_tried & (counts >= turns[owner]) & (clashes[owner] <= turns[owner] / 20)
    return np.where(is_main[thread], process, processes + thread).astype(np.int32)


def _turns(
    process: np.ndarray, is_other: np.ndarray, start: np.ndarray, end: np.ndarray, processes: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each process: how often the two sides take over from each other, and how often in the middle of a call."""
    takes_over = begins(is_other) & ~begins(process)
    cuts_in = takes_over & (start < np.roll(running_max(process, end), 1))
    return np.bincount(process, takes_over, processes), np.bincount(process, cuts_in, processes)
