"""The unions and the sweep, against sets of ticks."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tracewh.derive import intervals

INTERVALS = st.lists(st.tuples(st.integers(0, 2), st.integers(-5, 30), st.integers(0, 12)), min_size=1, max_size=12)
quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def columns(rows):
    group, start, length = np.array(rows, np.int64).T
    return group, start, start + length


def ticks(rows, group):
    return {tick for own, start, length in rows if own == group for tick in range(start, start + length)}


@quick
@given(INTERVALS.map(sorted))
def test_what_each_interval_adds_and_has_to_itself(rows):
    added, alone, gaps = [], [], []
    for place, (group, start, _) in enumerate(rows):
        own, earlier = ticks([rows[place]], group), rows[:place]
        added.append(len(own - ticks(earlier, group)))
        alone.append(len(own - ticks([*earlier, *rows[place + 1 :]], group)))
        gaps.append(len(range(max((s + n for g, s, n in earlier if g == group), default=start), start)))
    assert intervals.added_lengths(*columns(rows)).tolist() == added
    assert intervals.lengths_alone(*columns(rows)).tolist() == alone
    assert intervals.gaps_before(*columns(rows)).tolist() == gaps


@quick
@given(INTERVALS, INTERVALS)
def test_how_much_of_other_intervals_a_union_covers(rows, others):
    expected = [len(ticks([other], other[0]) & ticks(rows, other[0])) for other in others]
    assert intervals.Union(*columns(rows)).between(*columns(others)).tolist() == expected


@quick
@given(INTERVALS)
def test_a_slice_is_covered_wholly_or_not_at_all(rows):
    group, start, end = columns(rows)
    sweep = intervals.Sweep(start, end)
    covered = np.flatnonzero(sweep.is_covered_by(start[group == 0], end[group == 0]))
    assert {tick for n in covered for tick in range(sweep.cuts[n], sweep.cuts[n + 1])} == ticks(rows, 0)
