"""What counting a stretch's kernels cannot tell: whether they keep an order, and whether they keep time."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from tracewh.derive.stretches import UNGROUPED, Stretches
from tracewh.derive.work import Work

LEAST_BEATS = 10
MOST_PAIRS = 9


def keeps_a_beat(work: Work, cuts: np.ndarray) -> bool:
    """Whether nine in ten stretches last as long as the median one, within a tenth, as frames do."""
    intervals = np.diff(work.start[cuts[cuts < len(work)]])
    if len(intervals) < LEAST_BEATS:
        return False
    usual = np.median(intervals)
    return bool(np.mean(abs(intervals - usual) < usual / 10) >= 0.9)


def keeps_an_order(work: Work, cuts: np.ndarray) -> bool:
    """Whether the stretches that hold the same work are much more alike as they are than when shuffled.

    Long stretches of kernels drawn at random hold nearly equally many of each, but never in the same order.
    """
    groups = Stretches(work, cuts[:-1], cuts[1:]).grouped(is_exact=True)
    models, sizes = np.unique(groups[groups != UNGROUPED], return_counts=True)
    if not len(models):
        return False
    members = np.flatnonzero(groups == models[sizes.argmax()])[: MOST_PAIRS + 1]
    kinds = [work.kind[cuts[member] : cuts[member + 1]] for member in members]
    if len(kinds) == 1:  # its repeat is what lies around it
        kinds.append(
            np.concatenate([work.kind[cuts[members[0] + 1] :], work.kind[: cuts[members[0]]]])[: len(kinds[0])]
        )
    shuffle = np.random.default_rng(0).permutation
    pairs = list(pairwise(kinds))
    return sum(_unmatched(a, b) for a, b in pairs) <= 0.7 * sum(_unmatched(a, shuffle(b)) for a, b in pairs)


def _unmatched(one: np.ndarray, other: np.ndarray) -> int:
    """How many sequences of four kernels the shorter stretch has that the other lacks."""
    (own, own_counts), (theirs, their_counts) = (np.unique(_fours(kinds), return_counts=True) for kinds in (one, other))
    _, here, there = np.intersect1d(own, theirs, assume_unique=True, return_indices=True)
    return int(min(own_counts.sum(), their_counts.sum()) - np.minimum(own_counts[here], their_counts[there]).sum())


def _fours(kinds: np.ndarray) -> np.ndarray:
    """A number for each sequence of four."""
    codes = kinds.astype(np.int64)
    return codes[:-3] << 45 ^ codes[1:-2] << 30 ^ codes[2:-1] << 15 ^ codes[3:]
