"""Which lasting changes were for the worse, and what has become of each."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import asdict

from tracewh.compare import budgets
from tracewh.compare.causes import OF_PHASE
from tracewh.compare.results import ChangePoint, Regression, Series, Trend

STATES = ("open", "accepted", "mended")
COLUMNS = ("job", "run", "metric", "change_pct", "state", "time", "before", "after", "unit", "mended_run", "last_run")
"""Those of a regression in a table."""


def regressions_in(trend: Trend) -> list[Regression]:
    """The open ones first, and of those the newest, and then the largest."""
    found = [(series, one) for series in trend.series for one in _of_series(series, trend.threshold_pct)]
    return _in_order(_each_once(found, trend.threshold_pct))


def recent_rises(trend: Trend) -> list[Regression]:
    """The moves for the worse that are too recent to call."""
    moves = ((series, series.recent) for series in trend.series if series.recent)
    found = [(series, _regression(series, move, trend.threshold_pct)) for series, move in moves if _loss(move) > 0]
    return _in_order(_each_once(found, trend.threshold_pct))


def label_of(change: ChangePoint) -> str:
    """The label in which `accept` notes the size that was meant. A label survives pruning and travels with a copy."""
    return f"accepted.{change.series.metric}"


def starts_near(series: Series, change: ChangePoint, margin: int = 1) -> list[str]:
    """The runs at which the change may have begun. A few more nights can move its date by one."""
    runs = [point.run for point in series.points]
    bounds = (change.earliest_run, change.latest_run)  # an incomplete run is not among the points
    first, last = (runs.index(run if run and run in runs else change.run) for run in bounds)
    return runs[max(min(first, runs.index(change.run) - margin), 0) : max(last, runs.index(change.run) + margin) + 1]


def _each_once(found: list[tuple[Series, Regression]], threshold_pct: float) -> list[Regression]:
    """Another measure of wall time adds nothing where the main metric rose as far at that run. Another phase does."""
    shown = {run: size_pct(one) for series, one in found if series.is_asked_for for run in starts_near(series, one)}
    return [
        one
        for series, one in found
        if series.is_asked_for
        or OF_PHASE.fullmatch(series.key.metric)
        or size_pct(one) > shown.get(one.run, -math.inf) + threshold_pct
    ]


def _of_series(series: Series, threshold_pct: float) -> Iterator[Regression]:
    """Follow the changes in order, with how much of each regression's loss is left."""
    pending: list[tuple[Regression, float]] = []
    partly_mended: list[Regression] = []
    for change in series.changes:
        if (loss := _loss(change)) > 0:
            pending = [
                *((one, left + loss) for one, left in pending),
                (_regression(series, change, threshold_pct), loss),
            ]
            continue
        # A gain of just one regression's size undoes that one, whatever else has happened since.
        whole = (one for one, _ in pending if one not in partly_mended)
        alike = [one for one in whole if abs(_loss(one) + loss) <= _slack(one, series, threshold_pct)]
        if alike:
            place = [one for one, _ in pending].index(alike[-1])
            mended = [pending.pop(place)[0]]
            pending[:place] = [(one, left + loss) for one, left in pending[:place]]
        else:
            mended = [one for one, left in pending if left + loss <= _slack(one, series, threshold_pct)]
            pending = [(one, left + loss) for one, left in pending if one not in mended]
            partly_mended = [one for one, _ in pending]
        for one in mended:
            one.state, one.mended_run, one.mended_warnings = "mended", change.run, change.warnings
        yield from mended
    yield from (one for one, _ in pending)


def _loss(change: ChangePoint) -> float:
    """In the metric's unit, and positive if it is for the worse."""
    moved = (change.after or 0) - (change.before or 0)
    return -moved if budgets.is_more_better(change.series.metric, change.unit) else moved


def _slack(one: Regression, series: Series, threshold_pct: float) -> float:
    """What may be left of a mended regression: less than would count as a change, and at most half of it."""
    return min(abs(one.before or 0) * max(threshold_pct, series.noise_pct or 0) / 100, _loss(one) / 2)


def _regression(series: Series, change: ChangePoint, threshold_pct: float) -> Regression:
    """A size that was accepted early rested on a run or two, so it is given some room."""
    near, noise_pct = starts_near(series, change), series.noise_pct or 0
    notes = (point.labels.get(label_of(change), "") for point in series.points if point.run in near)
    sizes = [float(match[1]) for note in notes if (match := re.fullmatch(r"(\d+(?:\.\d+)?|inf)%", note))]
    is_accepted = any(size_pct(change) <= size + max(threshold_pct, 3 * noise_pct) for size in sizes)
    state: Literal["accepted", "open"] = "accepted" if is_accepted else "open"
    return Regression(**asdict(change), job=series.key.job, state=state, last_run=series.points[-1].run)


def _in_order(found: Sequence[Regression]) -> list[Regression]:
    """Those of one day count as equally new."""
    return sorted(found, key=lambda one: (STATES.index(one.state), -one.time.toordinal(), -size_pct(one), one.run))


def size_pct(one: ChangePoint) -> float:
    return budgets.worse_pct(one.series.metric, one.unit, one.before or 0, one.after or 0)
