"""Fit a history with a few flat levels.

The fit minimises absolute deviations (L1) plus a penalty for each change. Deviations are capped, so a
spike costs the same wherever the level lies, and moves neither a level nor the date of a change. Where that leaves
the date open, as a spike lies just before the change, `_dated` settles it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tracewh import native

Floats = NDArray[np.float64]

MIN_EFFECT_PCT = 2.0
MIN_RUNS = 3
"""A level that lasted fewer runs is a spike."""
RUNS_PER_SIDE = 12
"""How many runs before and after a change give its size."""
CAP_SIGMAS = 4.0
SPIKE_SIGMAS = 5.0
ORDINARY_SIGMAS = 3.5
MAD_TO_SIGMA = 1.4826
MOST_CANDIDATES = 400
# How unlikely a run is at a level, as a negative log likelihood. A spike for the better is far rarer.
SPIKE_COST = 4.5
GOOD_SPIKE_COST = 9.0
DOUBT = 3.0
"""A date that costs this much more than the best is twenty times less likely."""


@dataclass(frozen=True)
class Fit:
    starts: list[int]
    """The position of each level's first value, beginning with 0."""
    levels: list[float]
    """For each value."""
    is_spike: list[bool]
    noise_pct: float
    start_ranges: list[tuple[int, int]]
    """For each level but the first: the earliest and the latest position at which it may start."""


def fit(values: Sequence[float], min_effect_pct: float = MIN_EFFECT_PCT, is_more_better: bool = False) -> Fit:
    raw = np.asarray(values, np.float64)
    scaled, effect = _relative(raw), math.log1p(min_effect_pct / 100)
    floor = max(effect / 8, 1e-4)  # a history without noise still needs a scale
    starts = [0]
    if len(raw) >= 2 * MIN_RUNS:
        sigma = max(MAD_TO_SIGMA * float(np.median(np.abs(np.diff(scaled)))) / math.sqrt(2), floor)
        penalty = max(6.0, 1.5 * math.log(len(raw)))
        starts = _without_small_changes(scaled, _best_starts(scaled / sigma, penalty), effect)
        # Noise that lingers from run to run looks like short levels, so it makes a change dearer.
        if len(starts) > 1 and (memory := _memory(scaled - _levels(scaled, starts), sigma)) > 0:
            dearer = penalty * (1 + memory) / (1 - memory)
            starts = _without_small_changes(scaled, _best_starts(scaled / sigma, dearer), effect)
    ranges: list[tuple[int, int]] = []
    if len(starts) > 1:
        sigma = max(_spread(np.abs(scaled - _levels(scaled, starts)), len(starts)), floor)
        starts, ranges = _dated((-scaled if is_more_better else scaled) / sigma, starts)
    residuals = np.abs(scaled - _levels(scaled, starts))
    noise = _spread(residuals, len(starts))
    is_spike = residuals > max(SPIKE_SIGMAS * noise, effect)
    return Fit(starts, _levels(raw, starts).tolist(), is_spike.tolist(), 100 * noise, ranges)


def _dated(values: Floats, starts: list[int]) -> tuple[list[int], list[tuple[int, int]]]:
    """Move each start to its likeliest position, and give the range of those that are nearly as likely.

    The values are in units of the noise, and higher is worse. A run that fits neither level goes to the earlier
    one, so a change begins with the first run that shows it. A last level that is then too short is no level yet.
    """
    dated, ranges = [0], []
    for start, end in pairwise([*starts[1:], len(values)]):
        old, new = np.median(values[dated[-1] : start]), np.median(values[start:end])
        first, last = max(dated[-1] + 1, start - RUNS_PER_SIDE), min(end - 1, start + RUNS_PER_SIDE)
        at_old, at_new = _costs(values[first:last] - old), _costs(values[first:last] - new)
        costs = np.append(0, np.cumsum(at_old - at_new))  # of starting at first, and so on up to last
        best = first + int(np.flatnonzero(costs <= costs.min() + 1e-9)[-1])
        likely = first + np.flatnonzero(costs <= costs.min() + DOUBT)
        earliest = int(likely[0])
        while earliest > first and _lies_between(values[earliest - 1], old, new):  # it may be a part of the change
            earliest -= 1
        latest = best
        while latest < likely[-1] and not _is_plainly_new(values[latest], old, new):
            latest += 1
        if best == start or len(values) - best >= MIN_RUNS:
            dated.append(best)
            ranges.append((earliest, latest))
    return dated, ranges


def _costs(residuals: Floats) -> Floats:
    return np.minimum(residuals**2 / 2, np.where(residuals > 0, SPIKE_COST, GOOD_SPIKE_COST))


def _is_plainly_new(value: float, old: float, new: float) -> bool:
    """A spike seldom lands on the new level by chance, so the change has begun by such a run."""
    return bool(abs(value - new) <= ORDINARY_SIGMAS and abs(value - old) > SPIKE_SIGMAS)


def _lies_between(value: float, old: float, new: float) -> bool:
    return bool(abs(value - old) > CAP_SIGMAS and min(old, new) < value < max(old, new))


def _relative(values: Floats) -> Floats:
    """On this scale, 0.01 is one percent."""
    return np.log(values) if values.min() > 0 else values / (np.abs(values).mean() or 1.0)


def _levels(values: Floats, starts: list[int]) -> Floats:
    return np.concatenate([np.full(len(part), np.median(part)) for part in np.split(values, starts[1:])])


def _spread(residuals: Floats, levels: int) -> float:
    """The MAD tells noise from spikes. The deviation of what is left is steadier than the MAD itself."""
    informative = np.sort(residuals)[levels:]  # each level lies on one of its values
    if not len(informative):
        return 0.0
    ordinary = informative[informative <= CAP_SIGMAS * MAD_TO_SIGMA * np.median(informative)]
    return math.sqrt(float(np.mean(ordinary**2)))


def _memory(residuals: Floats, sigma: float) -> float:
    """The correlation of neighbouring residuals, less what chance would give."""
    clipped = np.clip(residuals / sigma, -2, 2)
    correlation = float(clipped[1:] @ clipped[:-1]) / max(float(clipped @ clipped), len(clipped) / 4)
    return min(correlation, 0.8) if correlation > 1 / math.sqrt(len(clipped)) else 0.0


def _best_starts(values: Floats, penalty: float) -> list[int]:
    """Dynamic programming over a grid of candidate levels, which keeps it linear in the history's length."""
    last_start = _last_starts(values, _candidates(values), penalty)
    starts = [int(last_start[-1])]
    while starts[-1]:
        starts.append(int(last_start[starts[-1]]))
    return starts[::-1]


def _last_starts(values: Floats, candidates: Floats, penalty: float) -> NDArray[np.int64]:
    """For the best fit of the first so many values: where its last level starts."""
    best, last_start = np.append(-penalty, np.full(len(values), np.inf)), np.zeros(len(values) + 1, np.int64)
    at_level, since = np.full(len(candidates), np.inf), np.zeros(len(candidates), np.int64)
    if library := native.library():
        given = len(values), values, len(candidates), candidates, MIN_RUNS, np.array([penalty, CAP_SIGMAS])
        library.fit_levels(*native.arguments(*given, best, at_level, since, last_start))
        return last_start
    for end in range(MIN_RUNS, len(values) + 1):
        costs = np.minimum(np.abs(values[end - MIN_RUNS : end, None] - candidates), CAP_SIGMAS)
        staying, changing = at_level + costs[-1], costs.sum(axis=0) + (best[end - MIN_RUNS] + penalty)
        since[changing < staying - 1e-9] = end - MIN_RUNS
        at_level = np.minimum(staying, changing)
        level = at_level.argmin()
        best[end], last_start[end] = at_level[level], since[level]
    return last_start


def _candidates(values: Floats) -> Floats:
    grain = 0.125
    while len(candidates := np.unique(np.round(values / grain)) * grain) > MOST_CANDIDATES:
        grain *= 1.5
    return candidates


def _without_small_changes(values: Floats, starts: list[int], effect: float) -> list[int]:
    bounds = [*starts, len(values)]
    medians = [float(np.median(values[start:end])) for start, end in pairwise(bounds)]
    while len(medians) > 1:
        jumps = np.abs(np.diff(medians))
        if jumps[smallest := int(jumps.argmin())] >= effect:
            break
        del bounds[smallest + 1], medians[smallest + 1]
        medians[smallest] = float(np.median(values[bounds[smallest] : bounds[smallest + 1]]))
    return bounds[:-1]
