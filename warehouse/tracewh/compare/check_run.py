"""Check a run against one other. The noise is that between their steps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tracewh.compare import batches, budgets, causes, check, jobs, launches, profiles
from tracewh.compare.coverage import Coverages
from tracewh.compare.diff import diff_of, mixed_captures, prepared
from tracewh.compare.profiles import Profile
from tracewh.compare.results import Check, Comparison, Diff, PhaseChange
from tracewh.compare.upgrades import Methods
from tracewh.store.connection import Connection

MEAN = "mean_step_wall_ns"
TWO_SLOW_STEPS_PCT = 5
"""Two slow steps may be chance, so they must raise the mean this far."""
UNKNOWN_NOISE = "the noise is unknown, as that takes two or more typical steps in each run"


def against_run(
    connection: Connection, run: str, baseline: str, threshold_pct: float, wanted: Mapping[str, float]
) -> Check:
    before, after = prepared(connection, baseline, run)
    found, wanted = diff_of(connection, before, after), check.named(connection, wanted)
    shared = {name: getattr(found, name) for name in ("metric", "unit", "before", "after", "change_pct", "causes")}
    result = Check(**shared, run=run, verdict="cannot_tell", reason="", threshold_pct=threshold_pct)
    result.baseline_runs, result.warnings = [baseline], found.warnings
    result.uniform_pct, result.version_changes = found.uniform_pct, found.version_changes
    obstacle = Methods(connection).obstacle(baseline, run) or check.staleness(connection, [baseline, run])
    obstacle = obstacle or Coverages(connection).obstacle(baseline, run)
    if not obstacle and (any(profiles.mismatches(before, after)) or not found.metrics or not after.main_metric):
        obstacle = "the two runs are not comparable"
    other_job = jobs.difference(connection, baseline, run)
    obstacle = obstacle or next(profiles.unlike_work(before, after), None)
    if obstacle := obstacle or (other_job.text if other_job and other_job.is_other_work else None):
        result.reason, result.warnings = obstacle, [warning for warning in found.warnings if warning != obstacle]
        return result
    times = list(_times(found, before, after, wanted.get(after.main_metric or "", threshold_pct), wanted))
    others = [_budgeted(before, after, *one) for one in wanted.items() if all(c.metric != one[0] for c in times)]
    doubts = [*filter(None, [found.less_work]), *profiles.uncompared_work(before, after)]
    doubts += [other_job.text] if other_job else []
    doubts += [text for text, shares_a_path in mixed_captures(connection, baseline, run).items() if shares_a_path]
    if found.metric == launches.METRIC:
        doubts += launches.doubts_of(found)
    result.warnings = [warning for warning in found.warnings if warning not in doubts]
    no_figures = check.compared("step_wall_ns", "ns", None, None, 0)
    check.conclude(result, [*times, *others] or [check.unjudged(no_figures, doubts[0])], doubts)
    result.warnings += budgets.unbudgeted(before, after, [one.metric for one in result.comparisons])
    if result.metric == found.metric:
        result.idle = found.idle
    else:
        result.uniform_pct = None
        phase = next((phase for phase in found.phases if phase.metric == result.metric), None)
        result.causes = phase.causes if phase else causes.of_metric(connection, [before], [after], result.metric)
        causes.mark_noise(result.causes, result.before, result.noise_pct and 3 * result.noise_pct)
    return result


def _times(
    found: Diff, before: Profile, after: Profile, default: float, wanted: Mapping[str, float]
) -> Iterator[Comparison]:
    for phase in found.phases:
        yield _phase(phase, wanted.get(phase.metric or "", default), phase.metric in wanted or "step_wall_ns" in wanted)
    if found.phases and (MEAN in wanted or profiles.has_recurring_work(before, after)):
        yield _mean(found.phases[0], *profiles.at_equal_batches(before, after), wanted.get(MEAN, default))
    if found.metric == launches.METRIC:
        yield _by_call(found, default, launches.METRIC in wanted)
    elif not after.phases:
        main = after.main_metric or ""
        for metric in (main, "wall_ns") if after.times_whole_trace else (main,):
            why = UNKNOWN_NOISE if after.wall_ns else f"one figure has no noise to go by: set --metric {metric}:PCT"
            yield _without_noise(_of(before, after, metric, wanted.get(metric, default)), metric in wanted, why)


def _phase(phase: PhaseChange, budget: float, is_budgeted: bool) -> Comparison:
    one = check.compared(phase.metric or "", phase.unit, phase.before, phase.after, budget)
    if phase.change_pct is None:
        return check.unjudged(one, phase.warnings[0] if phase.warnings else "a step takes no time")
    if phase.noise_pct is None:
        return _without_noise(one, is_budgeted)
    return check.judge(one, phase.noise_pct / 3, phase.noise_pct)  # the band is about three standard errors


def _by_call(found: Diff, budget: float, is_budgeted: bool) -> Comparison:
    one = check.compared(launches.METRIC, "ns", found.before, found.after, budget)
    if (not is_budgeted or launches.lone_sizes(found)) and (doubt := next(launches.doubts_of(found), None)):
        return check.unjudged(one, doubt)
    if found.noise_pct is None:
        return _without_noise(one, is_budgeted, f"{launches.UNKNOWN_NOISE}; or set --metric {launches.METRIC}:PCT")
    return check.judge(one, found.noise_pct / 3, found.noise_pct)


def _mean(main: PhaseChange, before: Profile, after: Profile, budget: float) -> Comparison:
    one, chance_pct = _of(before, after, MEAN, budget), main.noise_pct or 0
    if one.change_pct is None:
        return check.unjudged(one, batches.NONE_SHARED)
    old, new = before.main, after.main
    if main.is_at_equal_batches:
        return check.judge(one, chance_pct / 3, chance_pct)
    if old and new and old.slow_steps and old.typical_steps != new.typical_steps:
        # A capture of another length may hold one slow step more.
        chance_pct += 100 * max(before.metrics[MEAN] / old.wall_ns - 1, 0) / old.slow_steps
    elif new and new.slow_steps == 2:
        chance_pct = max(chance_pct, TWO_SLOW_STEPS_PCT)
    return check.judge(one, chance_pct / 3, chance_pct)


def _without_noise(one: Comparison, is_budgeted: bool, why: str = UNKNOWN_NOISE) -> Comparison:
    """Only a budget that the user chose can fail a run whose noise is unknown."""
    check.judge(one, None, 0)
    return one if is_budgeted or one.verdict == "pass" else check.unjudged(one, why)


def _budgeted(before: Profile, after: Profile, metric: str, budget: float) -> Comparison:
    one = _of(before, after, metric, budget)
    lacking = [side.run for side in (before, after) if metric not in side.metrics]
    return check.unjudged(one, f"{lacking[0]} has no {metric}") if lacking else check.judge(one, None, 0)


def _of(before: Profile, after: Profile, metric: str, budget: float) -> Comparison:
    unit = (before.units | after.units).get(metric)
    return check.compared(metric, unit, before.metrics.get(metric), after.metrics.get(metric), budget)
