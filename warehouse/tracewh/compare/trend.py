"""The change points of histories, and their causes."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tracewh.compare import batches, budgets, causes, kernel_patterns
from tracewh.compare.batch_series import ServerHistory
from tracewh.compare.coverage import Coverages
from tracewh.compare.levels import MIN_RUNS, RUNS_PER_SIDE, SPIKE_SIGMAS, Fit, fit
from tracewh.compare.results import ChangePoint, Point, Series, Trend, change_pct
from tracewh.compare.run_versions import RunVersions
from tracewh.compare.series import longest_first, time_warnings
from tracewh.compare.upgrades import Methods
from tracewh.store.connection import Connection, Narrow


class Sides(NamedTuple):
    change: ChangePoint
    before: list[str]
    after: list[str]
    chance_pct: float
    shared: batches.Shared | None


class Start(NamedTuple):
    """Where a level starts among some points, and the earliest and latest positions at which it may."""

    position: int
    earliest: int
    latest: int


def trend(connection: Connection, narrow: Narrow, histories: list[Series], min_effect_pct: float) -> Trend:
    kept = _with_changes(connection, histories, min_effect_pct)
    every = [side for _, sides in kept for side in sides]
    narrow(runs := sorted({run for side in every for run in (*side.before, *side.after)}))
    if every:
        causes.prepare(connection, runs)
        _explain(connection, every, min_effect_pct)
    return Trend([series for series, _ in kept], min_effect_pct)


def trend_without_causes(connection: Connection, histories: list[Series], min_effect_pct: float) -> Trend:
    return Trend([series for series, _ in _with_changes(connection, histories, min_effect_pct)], min_effect_pct)


def _with_changes(
    connection: Connection, histories: list[Series], min_effect_pct: float
) -> list[tuple[Series, list[Sides]]]:
    """A series that is not of its runs' main metric stays only if it shows what that one does not."""
    methods, coverages, server = Methods(connection), Coverages(connection), ServerHistory(connection)
    histories = longest_first([part for whole in histories for part in server.at_equal_batches(whole, min_effect_pct)])
    found = [(series, _fill_in(series, methods, coverages, server, min_effect_pct)) for series in histories]
    mains = [side for series, sides in found if series.is_asked_for for side in sides]
    return [
        (s, sides) for s, sides in found if s.is_asked_for or any(_is_news(x, mains, min_effect_pct) for x in sides)
    ]


def _fill_in(
    series: Series, methods: Methods, coverages: Coverages, server: ServerHistory, min_effect_pct: float
) -> list[Sides]:
    """No change is looked for across an upgrade. Returns each change with the runs on either side of it."""
    every = series.points
    _leave_out_incomplete(series, coverages)
    breaks = methods.breaks(series.points)
    series.warnings += [*time_warnings(series.points), *(f"not compared: {why}" for why in list(breaks.values())[-3:])]
    parts = (series.points[start:end] for start, end in pairwise([0, *breaks, len(series.points)]))
    found = [side for points in parts for side in _find_changes(series, points, server, min_effect_pct)]
    for side in found if series.incomplete else ():
        _widen_date(side.change, [point.run for point in every], series.incomplete)
    return [side for side in found if _is_real(series, side, coverages)]


def _leave_out_incomplete(series: Series, coverages: Coverages) -> None:
    incomplete = coverages.incomplete([point.run for point in series.points])
    reasons = list(incomplete.values())
    if len(incomplete) == len(series.points):
        series.warnings += [f"no run is complete: {why}" for why in reasons[-1:]]
    elif incomplete:
        series.incomplete = incomplete
        series.points = [point for point in series.points if point.run not in incomplete]
        series.warnings += [f"left out: {why}" for why in reasons[-3:]]
        series.warnings += [f"left out as incomplete: {len(reasons) - 3:,} more"] if len(reasons) > 3 else []


def _widen_date(change: ChangePoint, runs: list[str], incomplete: dict[str, str]) -> None:
    """The change may have begun with a run that was left out."""
    position = runs.index(change.earliest_run or change.run)
    while position and runs[position - 1] in incomplete:
        position -= 1
        change.earliest_run, change.latest_run = runs[position], change.latest_run or change.run


def _is_real(series: Series, side: Sides, coverages: Coverages) -> bool:
    """Runs that have long held less are in the series again. The step to them is still no gain, and is taken out."""
    change = side.change
    is_gain = budgets.worse_pct(series.key.metric, change.unit, change.before or 0, change.after or 0) < 0
    if not (is_gain and (why := coverages.shortfall(side.before, change.diff_runs[1]))):
        return True
    series.warnings.append(f"not compared: {why}")
    series.changes = [other for other in series.changes if other is not change]
    series.recent = None if series.recent is change else series.recent
    return False


def _find_changes(series: Series, points: list[Point], server: ServerHistory, min_effect_pct: float) -> Iterator[Sides]:
    found = fit(
        [point.value for point in points], min_effect_pct, budgets.is_more_better(series.key.metric, series.key.unit)
    )
    moved = len(points) - (_recent_runs(points, found) if points[-1] is series.points[-1] else 0)
    # Of two recent runs that are far apart, only the later can be at a new level.
    settled = moved + (moved == len(points) - 2 and _are_far_apart(points[-2], points[-1], found, min_effect_pct))
    series.levels += found.levels
    series.noise_pct = found.noise_pct if len(points) > 2 else series.noise_pct
    series.spikes += [point.run for point, is_spike in zip(points[:settled], found.is_spike) if is_spike]
    stretches = [
        [points[i] for i in range(start, end) if not found.is_spike[i]] or points[start:end]
        for start, end in pairwise([*found.starts, settled])
    ]
    for start, bounds, (earlier, later) in zip(found.starts[1:], found.start_ranges, pairwise(stretches)):
        if sides := _sides(series, points, Start(start, *bounds), earlier, later, found, server):
            series.changes.append(sides.change)
            yield sides
    if settled < len(points):
        sides = _sides(series, points, Start(settled, moved, settled), stretches[-1], points[settled:], found, server)
        if sides and not (sides.shared and abs(sides.change.change_pct or 0) < min_effect_pct):
            series.recent = sides.change
            yield sides


def _recent_runs(points: list[Point], found: Fit) -> int:
    """How many of the last runs are off the level to the same side. So few cannot tell a change from a spike."""
    sides = [
        math.copysign(is_spike, p.value - level) for p, level, is_spike in zip(points, found.levels, found.is_spike)
    ]
    count = next((n for n in range(MIN_RUNS - 1, 0, -1) if abs(sum(sides[-n:])) == n), 0)
    return count if len(points) - found.starts[-1] - count >= 2 else 0


def _are_far_apart(one: Point, other: Point, found: Fit, min_effect_pct: float) -> bool:
    return abs(change_pct(one.value, other.value) or 0) > max(SPIKE_SIGMAS * found.noise_pct, min_effect_pct)


def _ordinary(nearest_first: list[Point], doubtful: list[Point], noise_pct: float) -> str:
    """The nearest run that is surely on this side of a change, and close to the side's level."""
    level = statistics.median_low(point.value for point in nearest_first)
    close = [point for point in nearest_first if abs(point.value - level) <= abs(level) * max(2 * noise_pct, 0.5) / 100]
    return next((point for point in close if point not in doubtful), close[0]).run


def _sides(
    series: Series,
    points: list[Point],
    start: Start,
    earlier: list[Point],
    later: list[Point],
    found: Fit,
    server: ServerHistory,
) -> Sides | None:
    before, after = earlier[-RUNS_PER_SIDE:], later[:RUNS_PER_SIDE]
    neighbours, doubtful = points[start.position - 1 : start.position + 1], points[start.earliest : start.latest]
    # Means and not medians, so that the causes add up to the change.
    old, new = (statistics.fmean(point.value for point in side) for side in (before, after))
    both = None
    if series.is_at_equal_batches:
        mixes = server.mixes_of(series, before), server.mixes_of(series, after)
        if not (both := batches.shared(*mixes, series.key.metric)):
            series.warnings.append(f"the runs around {neighbours[1].run} share no batch, so they cannot be compared")
            return None
        old, new = both.before_ns, both.after_ns
    change = ChangePoint(
        metric=series.key.metric,
        unit=series.key.unit,
        before=old,
        after=new,
        change_pct=change_pct(old, new),
        warnings=time_warnings([*before, *after]),
        run=neighbours[1].run,
        time=neighbours[1].time,
        labels=neighbours[1].labels,
        previous_run=neighbours[0].run,
        series=series.key,
        diff_runs=(_ordinary(before[::-1], doubtful, found.noise_pct), _ordinary(after, doubtful, found.noise_pct)),
        earliest_run=points[start.earliest].run if doubtful else None,
        latest_run=points[start.latest].run if doubtful else None,
    )
    chance_pct = 2 * found.noise_pct * math.sqrt(1 / len(before) + 1 / len(after))
    return Sides(change, [point.run for point in before], [point.run for point in after], chance_pct, both)


def _is_news(side: Sides, mains: list[Sides], min_effect_pct: float) -> bool:
    """Another phase always is. Wall time is, unless the main metric moved as far at about that run."""
    own = side.change.change_pct or 0
    near = {*side.before[-1:], *side.after[:2]}
    shown = (main.change.change_pct or 0 for main in mains if main.change.run in near)
    is_shown = any(pct * own > 0 and abs(pct) >= abs(own) - min_effect_pct for pct in shown)
    return bool(causes.OF_PHASE.fullmatch(side.change.metric or "")) or not is_shown


def _doubt_first_run(connection: Connection, change: ChangePoint, after: list[str]) -> None:
    """A spike as large as the change looks like its first run, but lacks its cause."""
    cause = change.causes[0]
    is_clear = not cause.renamed_from and abs(cause.change_ns) > abs((change.after or 0) - (change.before or 0)) / 2
    if not is_clear or len(after) < MIN_RUNS or change.diff_runs[1] != after[0]:
        return
    first, second = (causes.part_ns(connection, run, change.metric, cause) for run in after[:2])
    middle = (cause.before_ns + cause.after_ns) / 2
    if (first - middle) * cause.change_ns < 0 < (second - middle) * cause.change_ns:
        change.earliest_run, change.latest_run = change.earliest_run or change.run, after[1]
        change.diff_runs = change.diff_runs[0], after[1]


def _explain(connection: Connection, sides: list[Sides], min_effect_pct: float) -> None:
    query = """SELECT bool_or(steps > 0), pct(avg(wall_ns) FILTER (run IN $2), avg(wall_ns) FILTER (run IN $1)) - 100
        FROM run_profiles WHERE run IN $1 OR run IN $2"""
    versions = RunVersions(connection, [run for side in sides for run in (*side.before, *side.after)])
    for change, before, after, chance_pct, both in sides:
        is_whole = change.metric in ("wall_ns", "gpu_busy_ns")
        has_steps, wall_pct = connection.execute(query, [before, after]).fetchall()[0] if is_whole else (False, None)
        if both:
            change.causes = [] if change.metric == batches.MEAN else causes.at_equal_batches(connection, both)
            change.warnings += [] if batches.are_alike([*both.before, *both.after]) else [both.remark]
        elif not (has_steps and change.metric == "wall_ns"):  # its parts are per step
            change.causes = causes.causes(connection, before, after, change.metric)
        if change.causes:
            kernels = kernel_patterns.kernels_of(connection, before, after, change.metric, bool(both))
            change.uniform_pct = kernel_patterns.uniform_pct(kernels, change)
            change.warnings += [f"{change.run} {why}" for why in [kernel_patterns.less_work(kernels)] if why]
        if change.causes and not both:
            _doubt_first_run(connection, change, after)
        change.version_changes = list(versions.changes(*change.diff_runs))
        causes.mark_noise(change.causes, change.before, chance_pct)
        change.warnings += causes.overlap_warnings(change.causes)
        if change.metric == "gpu_busy_ns" and abs((wall_pct or 0) - (change.change_pct or 0)) > min_effect_pct:
            change.warnings.append(f"wall time changed by {wall_pct or 0:+.1f}%")
