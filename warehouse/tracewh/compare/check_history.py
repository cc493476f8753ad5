"""Check a run against the recent runs of its series. The noise is that between those runs."""

from __future__ import annotations

import bisect
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from tracewh.catalog.querying import materialise, records
from tracewh.compare import batches, budgets, causes, check, gate, jobs, kernel_patterns, profiles
from tracewh.compare.coverage import Coverages
from tracewh.compare.jobs import JOB
from tracewh.compare.profiles import Phase, Profile, profiles_of
from tracewh.compare.regressions import regressions_in
from tracewh.compare.results import Cause, Check, Comparison, Point, Regression, Series
from tracewh.compare.run_versions import RunVersions
from tracewh.compare.series import in_order, no_match, order_of, read_series, time_warnings
from tracewh.compare.trend import trend_without_causes
from tracewh.compare.upgrades import Methods
from tracewh.sessions.reading import check_runs
from tracewh.store.connection import Connection, Narrow

MEAN = "mean_step_wall_ns"
MOST_RUNS = 3 * gate.NOISE_RUNS
"""How far back a run with the same work is looked for."""


def against_history(
    connection: Connection,
    narrow: Narrow,
    run: str,
    where: Mapping[str, str],
    threshold_pct: float,
    wanted: Mapping[str, float],
) -> Check:
    check_runs(connection, [run])
    materialise(connection, "_run_figures", "run_profiles")
    wanted = check.named(connection, wanted)
    result = Check(metric=None, run=run, verdict="cannot_tell", reason="", threshold_pct=threshold_pct)
    own = records(connection, "FROM run_metrics WHERE run = $1 AND is_main", [run])
    if not own:
        result.reason = "the run has no time or measurement to compare"
        return result
    result.metric, result.unit, result.after = own[0]["metric"], own[0]["unit"], own[0]["value"]
    of_job, shortage = _of_job(connection, result, own[0], where)
    points, obstacle = _comparable(connection, own[0], of_job)
    shortage = obstacle or shortage
    result.open_regressions = _open_regressions(connection, own[0], of_job, threshold_pct)
    narrow([*(point.run for point in points), run])
    materialise(connection, "_run_values")
    found = profiles_of(connection, [*(point.run for point in points), run])
    coverages, earlier = Coverages(connection), [point.run for point in points]
    if lost := coverages.lost_kernels(earlier, run):
        result.reason = lost
        return result
    if incomplete := coverages.incomplete(earlier):
        points = [point for point in points if point.run not in incomplete]
        result.warnings.append(f"incomplete runs are no part of the baseline: {list(incomplete.values())[-1]}")
        if len(earlier) >= gate.MIN_HISTORY:
            shortage = f"too little history: {len(points)} of the {gate.MIN_HISTORY} complete earlier runs needed"
    history = [found[point.run] for point in points if not any(_unlike(found[point.run], found[run]))]
    if len(history) < min(len(points), gate.MIN_HISTORY):
        shortage = next(why for point in reversed(points) for why in _unlike(found[point.run], found[run]))
    result.reason = check.staleness(connection, [run]) or (shortage if len(history) < gate.MIN_HISTORY else "")
    if not result.reason:
        usual = [profile.run for profile in history[-gate.MIN_HISTORY :]]
        less_work = coverages.shortfall(earlier, run) or jobs.other_sizes(connection, usual, run)
        _Judging(connection, result, history, found[run], wanted).conclude(less_work)
        result.warnings[:0] = time_warnings([point for point in points if point.run in result.baseline_runs])
    return result


def _of_job(
    connection: Connection, result: Check, own: Mapping[str, Any], where: Mapping[str, str]
) -> tuple[list[Series], str]:
    """The series of the run's job on its hardware, and what to say if they are too short. It sets `result.job`."""
    jobs.selected(connection, where, also=result.run)
    every, result.where = read_series(connection, None, where, with_others=True), dict(where)
    alike = [s for s in every if all(getattr(s.key, name) == own[name] for name in ("hardware", "ranks", "basis"))]
    result.job = where.get(JOB) or jobs.job_of(connection, result.run)
    earlier = Counter(s.key.job for s in alike if s.is_asked_for for _ in _before(own, s.points))
    is_short = earlier[result.job] < gate.MIN_HISTORY and JOB not in where
    if is_short and (twin := jobs.labelled_twin(connection, result.run)) and earlier[twin] > earlier[result.job]:
        result.job = twin
        result.warnings.append(f"it has no label `job`, and was taken for a run of {twin}, whose work it does")
    if where and not every:
        return [], no_match(connection, where)
    shortage = (
        f"too little history: {earlier[result.job]} of the {gate.MIN_HISTORY} earlier runs needed "
        "of the same job, hardware, ranks and basis; or name one with --baseline"
    )
    if others := earlier.total() - earlier[result.job]:
        shortage += f". {others:,} earlier runs are of other jobs, which `tracewh jobs` lists; {jobs.HOW_TO_JOIN}"
    return [series for series in alike if series.key.job == result.job], shortage


def _before(own: Mapping[str, Any], points: list[Point]) -> list[Point]:
    end = order_of(own["time"], own["run"])
    return points[: bisect.bisect_left(points, end, key=lambda point: order_of(point.time, point.run))]


def _comparable(connection: Connection, own: Mapping[str, Any], of_job: list[Series]) -> tuple[list[Point], str]:
    """The earlier runs of the series since the last upgrade, and why it starts there."""
    alike = (series for series in of_job if series.is_asked_for and series.key.metric == own["metric"])
    history = _before(own, in_order([point for series in alike for point in series.points]))[-MOST_RUNS:]
    judged = Point(run=own["run"], time=own["time"], value=own["value"], labels={}, time_source="")
    if breaks := Methods(connection).breaks([*history, judged]):
        return history[max(breaks) :], breaks[max(breaks)]
    unlike = any(series.is_asked_for and series.key.metric != own["metric"] for series in of_job)
    return history, f"too few earlier runs of its job are measured by {own['metric']}" if unlike else ""


def _open_regressions(
    connection: Connection, own: Mapping[str, Any], of_job: list[Series], threshold_pct: float
) -> list[Regression]:
    """Those that began at this run or before it, and are open today."""
    found = regressions_in(trend_without_causes(connection, of_job, threshold_pct))
    end = order_of(own["time"], own["run"])
    return [one for one in found if one.state == "open" and order_of(one.time, one.run) <= end]


def _unlike(earlier: Profile, judged: Profile) -> Iterator[str]:
    yield from profiles.unlike_work(earlier, judged)
    if judged.main and earlier.main and earlier.counterpart(judged.main) is not earlier.main:
        yield f"its main phase is {judged.main.name}, and that of the earlier runs is {earlier.main.name}"
    elif judged.main and earlier.main and not _share_a_batch(earlier.main, judged.main):
        yield f"it shares no batch with {earlier.run}, nor with enough other earlier runs, so they cannot be compared"


def _share_a_batch(old: Phase, new: Phase) -> bool:
    """Taken for granted where the batches are not known."""
    return not (old.mix and new.mix) or batches.shared([old.mix], [new.mix]) is not None


class _Judging:
    def __init__(
        self, connection: Connection, result: Check, history: list[Profile], own: Profile, wanted: Mapping[str, float]
    ) -> None:
        self.connection, self.result, self.history, self.own = connection, result, history, own
        main = own.main_metric or ""
        default = wanted.get(main, result.threshold_pct)
        self.budgets = dict.fromkeys([main, *(phase.metric for phase in own.phases if phase.matters)], default)
        is_uneven = own.main and profiles.has_recurring_work(history[-1], own)
        self.guards = {MEAN} if is_uneven else {"wall_ns"} if own.times_whole_trace else set()
        self.budgets |= dict.fromkeys(self.guards, default) | dict(wanted)
        self.guards -= wanted.keys()
        self.baselines: dict[str, list[Profile]] = {}
        self.middles: dict[str, list[Profile]] = {}
        self.shared: dict[str, batches.Shared] = {}

    def conclude(self, shortfall: str | None) -> None:
        result, own = self.result, self.own
        judged = (self._compare(metric, budget) for metric, budget in self.budgets.items())
        comparisons = [kept for one in judged for kept in (check.guard(one) if one.metric in self.guards else [one])]
        check.conclude(result, comparisons, [*filter(None, [shortfall or self._less_work()]), *self._doubts()])
        metric = result.metric if result.metric in self.baselines else own.main_metric or ""
        if metric not in self.baselines:
            return
        result.baseline_runs = [profile.run for profile in self.baselines[metric]]
        middle = self.middles[metric]
        result.warnings += dict.fromkeys(both.remark for both in self.shared.values())
        if metric == result.metric:
            result.causes = self._causes(metric)
            causes.mark_noise(result.causes, result.before, result.noise_pct and 2 * result.noise_pct)
        if result.causes and result.verdict != "pass":
            result.uniform_pct = kernel_patterns.uniform_pct(self._kernels(metric), result)
        runs = self._last_ordinary(metric), own.run
        result.version_changes = list(RunVersions(self.connection, runs).changes(*runs))
        if not any(one.metric in self.guards for one in comparisons):
            result.warnings += profiles.blind_spots(middle[0], own)
        result.warnings += [*causes.overlap_warnings(result.causes), *budgets.unbudgeted(middle[0], own, self.budgets)]

    def _kernels(self, metric: str) -> list[kernel_patterns.Kernel]:
        before = [profile.run for profile in self.middles[metric]]
        return kernel_patterns.kernels_of(self.connection, before, [self.own.run], metric, metric in self.shared)

    def _less_work(self) -> str | None:
        main = self.own.main_metric or ""
        if main not in self.middles or not self.own.steps or (main in self.shared and not self._causes(main)):
            return None
        why = kernel_patterns.less_work(self._kernels(main))
        return why and f"the run {self.own.run} {why}"

    def _last_ordinary(self, metric: str) -> str:
        """The latest run at the baseline's level. The very last ones may have the regression already."""
        middle = self.middles[metric][-1]
        if metric in self.shared:
            return middle.run
        level, margin = middle.metrics[metric], max(2 * (self.result.noise_pct or 0), 0.5) / 100
        close = (
            run for run in self.baselines[metric] if abs(run.metrics.get(metric, 0) - level) <= margin * abs(level)
        )
        return [middle, *close][-1].run

    def _causes(self, metric: str) -> list[Cause]:
        if metric not in self.shared:
            return causes.of_metric(self.connection, self.middles[metric], [self.own], metric)
        causes.prepare(self.connection, [self.own.run])
        return [] if metric == MEAN else causes.at_equal_batches(self.connection, self.shared[metric])

    def _mixes(self, metric: str) -> tuple[batches.Mix | None, dict[str, batches.Mix]]:
        """If the metric is the time of a phase whose mix of batches varies: the run's mix, and the earlier runs'."""
        phase = self.own.main if metric == MEAN else next((p for p in self.own.phases if p.metric == metric), None)
        if not phase or not phase.mix:
            return None, {}
        earlier = {run.run: old.mix for run in self.history if (old := run.counterpart(phase)) and old.mix}
        return (None, {}) if batches.are_alike([phase.mix, *earlier.values()]) else (phase.mix, earlier)

    def _values(self, metric: str, mix: batches.Mix | None, earlier: dict[str, batches.Mix]) -> dict[str, float]:
        """Of the earlier runs. Each is to the judged run's value as it is at the batches that the two share."""
        if not mix:
            return {run.run: run.metrics[metric] for run in self.history if metric in run.metrics}
        pairs = ((run, batches.shared([old], [mix], metric)) for run, old in earlier.items())
        return {run: self.own.metrics[metric] * both.before_ns / both.after_ns for run, both in pairs if both}

    def _compare(self, metric: str, budget: float) -> Comparison:
        mix, earlier = self._mixes(metric)
        values = self._values(metric, mix, earlier)
        runs = [profile for profile in self.history if profile.run in values]
        baseline = gate.baseline_of([values[profile.run] for profile in runs], budget, len(self.budgets))
        unit = next((profile.units[metric] for profile in (self.own, *runs) if metric in profile.units), None)
        one = check.compared(metric, unit, baseline.value if baseline else None, self.own.metrics.get(metric), budget)
        if one.after is None:
            return check.unjudged(one, f"{self.own.run} has no {metric}")
        if earlier and not runs:
            return check.unjudged(one, f"no earlier run shares a batch with its {metric}, so they cannot be compared")
        if not baseline:
            return check.unjudged(
                one, f"only {len(runs)} of the {gate.MIN_HISTORY} earlier runs needed have a like {metric}"
            )
        self.baselines[metric] = runs[baseline.start :]
        self.middles[metric] = _median_runs(self.baselines[metric], values)
        if mix and (both := batches.shared([earlier[run.run] for run in self.middles[metric]], [mix], metric)):
            self.shared[metric] = both
            one.before, one.after = baseline.value * both.after_ns / one.after, both.after_ns
            return check.judge(one, baseline.noise_pct, baseline.chance_pct)
        chance_pct = max(baseline.chance_pct, self._chance_with_stalls_pct(metric, runs, baseline.value, budget))
        return check.judge(one, baseline.noise_pct, chance_pct)

    def _chance_with_stalls_pct(self, metric: str, runs: list[Profile], baseline: float, budget: float) -> float:
        """A step that counts its slow ones must also be beyond the earlier runs' mean steps, which count theirs."""
        phase = next((phase for phase in self.own.phases if phase.metric == metric and phase.stalls_recur), None)
        earlier = [other for run in runs if phase and (other := run.counterpart(phase))]
        means = [other.wall_ns if other.stalls_recur else other.mean_wall_ns for other in earlier]
        if not baseline or not (usual := gate.baseline_of(means, budget, len(self.budgets))):
            return 0
        return usual.value / baseline * (100 + max(usual.chance_pct, budget)) - 100

    def _doubts(self) -> Iterator[str]:
        yield from profiles.failures(self.own)
        recent = self.baselines.get(self.own.main_metric or "", self.history)
        lacking = Counter(p.name for run in recent for p in run.phases if p.matters and not self.own.counterpart(p))
        for name, runs in lacking.items():
            if runs > len(recent) / 2:
                yield f"it lacks the phase {name}, which {runs} of the {len(recent)} earlier runs have"
        usual_ns = statistics.median_high(run.outside_steps_ns or 0 for run in recent)
        yield from profiles.work_outside_steps(
            next(r for r in recent if (r.outside_steps_ns or 0) == usual_ns), self.own
        )


def _median_runs(runs: list[Profile], values: Mapping[str, float]) -> list[Profile]:
    """The one or two runs whose mean is the median, so that causes add up to the change."""
    ordered = sorted(runs, key=lambda run: values[run.run])
    return ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1]
