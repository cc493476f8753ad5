"""How far chance can move the typical step where stalls recur, so that it is a mean of very unequal steps.

The spread between such steps is mostly not noise: a loader that stalls in every fourth step does so in every run.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

UNLIKE_STALLS = 4
"""Stalls that are so many times as long as the other run's are of another kind."""
MOST_ERROR_SHARE = 0.07
"""Of a steady step. A few irregular slow steps may be bad luck, but not if they cost over three times this."""


@dataclass(frozen=True)
class Side:
    """The main phase of one of two runs."""

    typical_ns: float
    noise_ns: float
    steps_ns: list[float]
    """In order. Where stalls recur, without a spike."""
    stalls_recur: bool


@dataclass(frozen=True)
class Chance:
    """Of the difference between two typical steps."""

    error_ns: float
    """Its standard error."""
    freedom: int
    margin_ns: float
    """What comes on top, as either capture could have held one stall more or fewer."""


def chance_between(one: Side, other: Side) -> Chance:
    """Stalls recur in at least one of the two."""
    calmer, uneven = sorted((one, other), key=lambda side: (side.stalls_recur, _longest_stall_ns(side)))
    stall_ns = _longest_stall_ns(uneven)
    margin_ns = stall_ns / len(uneven.steps_ns)
    if calmer.stalls_recur and stall_ns < UNLIKE_STALLS * _longest_stall_ns(calmer):
        error_ns = math.hypot(_error_of_mean_ns(one), _error_of_mean_ns(other))
        is_as_long = len(one.steps_ns) == len(other.steps_ns)
        return Chance(error_ns, _stalls(one) + _stalls(other), 0 if is_as_long else margin_ns)
    most_ns = max(_error_of_median_ns(uneven), MOST_ERROR_SHARE * calmer.typical_ns)
    calmer_error_ns = _error_of_mean_ns(calmer) if calmer.stalls_recur else _error_of_median_ns(calmer)
    error_ns = math.hypot(min(_error_of_mean_ns(uneven), most_ns), calmer_error_ns)
    freedom = len(one.steps_ns) + len(other.steps_ns) - 2
    return Chance(error_ns, freedom, margin_ns + _left_out_ns(calmer, stall_ns))


def _longest_stall_ns(side: Side) -> float:
    return max(side.steps_ns) - float(np.quantile(side.steps_ns, 0.25))


def _stalls(side: Side) -> int:
    return max(int(np.count_nonzero(side.steps_ns > np.mean(side.steps_ns))), 2)


def _error_of_mean_ns(side: Side) -> float:
    """From overlapping blocks of steps, each long enough for one stall. Regular stalls make the blocks all alike."""
    steps = len(side.steps_ns)
    length = max(round(steps / _stalls(side)), 1)
    blocks = np.convolve(side.steps_ns, np.full(length, 1 / length), "valid")
    return math.sqrt(np.mean((blocks - np.mean(side.steps_ns)) ** 2) * length / max(steps - length, 1))


def _error_of_median_ns(side: Side) -> float:
    return side.noise_ns / math.sqrt(len(side.steps_ns))


def _left_out_ns(steady: Side, stall_ns: float) -> float:
    """What its few slow steps would add if they counted too, each as no more than the other run's longest stall."""
    return max(float(np.minimum(steady.steps_ns, steady.typical_ns + stall_ns).mean()) - steady.typical_ns, 0)
