"""The difference between two runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

import msgspec

from tracewh.catalog.querying import materialise, records
from tracewh.compare import batches, causes, jobs, kernel_patterns, launches, profiles
from tracewh.compare.coverage import Coverages
from tracewh.compare.levels import MIN_EFFECT_PCT
from tracewh.compare.memory import memory_changes
from tracewh.compare.phases import phase_changes
from tracewh.compare.profiles import Profile, profiles_of
from tracewh.compare.results import Cause, Diff, IdleChange, MetricChange, PhaseChange, ShapeChange, change_pct
from tracewh.compare.run_versions import RunVersions
from tracewh.compare.upgrades import Methods
from tracewh.names import short_dims
from tracewh.store.connection import Connection

PER_CALL_METRIC = "shared_kernels_ns"
FAR_SLOWER = 2


def diff(connection: Connection, before_run: str, after_run: str, pairs: Mapping[str, str] | None = None) -> Diff:
    return diff_of(connection, *prepared(connection, before_run, after_run), pairs)


def prepared(connection: Connection, before_run: str, after_run: str) -> tuple[Profile, Profile]:
    materialise(connection, "_run_figures", "_run_values", "run_profiles")
    found = profiles_of(connection, [before_run, after_run])
    return found[before_run], found[after_run]


def diff_of(connection: Connection, before: Profile, after: Profile, pairs: Mapping[str, str] | None = None) -> Diff:
    result = Diff(metric=None, before_run=before.run, after_run=after.run)
    other_job = jobs.difference(connection, before.run, after.run)
    result.warnings = [*([other_job.text] if other_job else []), *profiles.mismatches(before, after)]
    result.warnings += mixed_captures(connection, before.run, after.run)
    result.version_changes = list(RunVersions(connection, [before.run, after.run]).changes(before.run, after.run))
    launches.fill_in(connection, result, pairs or {})
    if (before.main_metric, before.basis) != (after.main_metric, after.basis):
        _compare_per_call(connection, result)
        causes.label_kernels(connection, result.causes, after.run)
        return result
    runs = [before.run, after.run]
    result.memory = memory_changes(connection, before, after)
    rows = records(connection, "FROM diff_metrics($1::VARCHAR, $2::VARCHAR)", runs)
    result.metrics = msgspec.convert(rows, list[MetricChange])
    metric = records(connection, "SELECT _diff_metric([$1::VARCHAR], [$2::VARCHAR]) AS metric", runs)[0]["metric"]
    if main := next((one for one in result.metrics if one.metric == metric), None):
        result.metric, result.unit, result.before, result.after = main.metric, main.unit, main.before, main.after
        result.change_pct = change_pct(main.before, main.after)
    if result.metric == launches.METRIC:
        # Their sum over all launches says only how many were captured.
        result.metrics = [one for one in result.metrics if one.metric != "kernel_total_ns"]
        launches.judge(result)
        _find_patterns(connection, result, before, after)
        causes.label_kernels(connection, result.causes, after.run)
    elif main:
        result.phases = phase_changes(connection, before, after)
        _headline_like_for_like(result, before, after)
        _judge(result, before, after)
        _explain(connection, result, before, after)
        if not result.is_at_equal_batches:
            shapes = records(connection, "FROM diff_shapes($1::VARCHAR, $2::VARCHAR) WHERE change_ns <> 0", runs)
            result.shapes = msgspec.convert(shapes, list[ShapeChange])
            result.idle = _idle_changes(connection, result)
        of_phases = [cause for phase in result.phases for cause in phase.causes]
        causes.label_kernels(connection, [*result.causes, *of_phases], after.run)
        result.warnings += [*_warnings(result, before, after), *causes.overlap_warnings(result.causes)]
    _doubt_less_work(Coverages(connection), result)
    if obstacle := Methods(connection).obstacle(*runs):
        result.verdict, result.warnings = "cannot_tell", [obstacle, *result.warnings]
    return result


def mixed_captures(connection: Connection, *runs: str) -> dict[str, bool]:
    """A sentence on each run that averages unlike captures, and whether one was written over the other's file."""
    query = "SELECT message, shares_a_path FROM _mixed_captures WHERE run IN (SELECT unnest($1::VARCHAR[])) ORDER BY 1"
    return dict(connection.execute(query, [list(runs)]).fetchall())


def _doubt_less_work(coverages: Coverages, result: Diff) -> None:
    """A run that holds less can still be clearly slower, unless lost kernels make its times wrong."""
    obstacle = coverages.obstacle(result.before_run, result.after_run)
    result.less_work = obstacle or coverages.shortfall([result.before_run], result.after_run) or result.less_work
    if not result.less_work:
        return
    result.warnings.insert(0, result.less_work)
    result.uniform_pct = None
    judged: list[Diff | PhaseChange] = [result, *result.phases]
    for one in judged:
        if obstacle or one.verdict != "slower" or (one.change_pct or 0) <= MIN_EFFECT_PCT:
            one.verdict = "cannot_tell"


def _find_patterns(connection: Connection, result: Diff, before: Profile, after: Profile) -> None:
    by_batch = bool(before.main and after.main and profiles.needs_equal_batches(before.main, after.main))
    if not result.causes or by_batch != result.is_at_equal_batches:
        return
    kernels = kernel_patterns.kernels_of(connection, [before.run], [after.run], result.metric, by_batch)
    result.uniform_pct = None if result.verdict == "same" else kernel_patterns.uniform_pct(kernels, result)
    if after.steps and (why := kernel_patterns.less_work(kernels)):
        result.less_work = f"the run {after.run} {why}"


def _compare_per_call(connection: Connection, result: Diff) -> None:
    """A step and a whole run have no common measure but what one call of a kernel takes."""
    rows = records(connection, "FROM diff_calls($1::VARCHAR, $2::VARCHAR)", [result.before_run, result.after_run])
    if not rows:
        result.warnings.append("they share no kernel of known duration either, so nothing can be compared")
        return
    result.metric, result.unit, result.causes = PER_CALL_METRIC, "ns", causes.as_causes(rows)
    result.before, result.after = (sum(row[side] for row in rows) for side in ("before_ns", "after_ns"))
    result.change_pct = change_pct(result.before, result.after)
    result.warnings.append(
        f"so only the {len(rows):,} kernels that both ran are compared, each as often as {result.before_run} "
        "called it; that says nothing of wall time"
    )


def _headline_like_for_like(result: Diff, before: Profile, after: Profile) -> None:
    """Where typical steps are of different batches or phases, the later run's main phase gives the figures."""
    if not after.main or not before.main:
        return
    old = before.counterpart(after.main)
    if old is before.main and not profiles.needs_equal_batches(old, after.main):
        return
    result.is_at_equal_batches = True
    result.before = result.after = result.change_pct = None
    if old:
        main = result.phases[0]
        result.before, result.after, result.change_pct = main.before, main.after, main.change_pct
    result.warnings.append("the table of metrics is of each run's own mix of batches and phases")


def _causes(connection: Connection, before: Profile, after: Profile, metric: str | None, level: str) -> list[Cause]:
    new = next((phase for phase in after.phases if phase.metric == metric), None)
    old = new and before.counterpart(new)
    if old and new and profiles.needs_equal_batches(old, new):
        both = batches.shared([old.mix], [new.mix])
        return causes.at_equal_batches(connection, both, level) if both else []
    if new and not (old and old.is_main == new.is_main):
        return []
    return causes.causes(connection, [before.run], [after.run], metric, level)


def _judge(result: Diff, before: Profile, after: Profile) -> None:
    """The headline has the main phase's verdict, if it holds the very same figures."""
    if any(profiles.unlike_work(before, after)):
        return
    for phase in result.phases:
        if (phase.before, phase.after) == (result.before, result.after) and phase.metric == result.metric:
            result.verdict, result.noise_pct = phase.verdict, phase.noise_pct
    if not after.phases and result.change_pct == 0:
        result.verdict = "same"


def _explain(connection: Connection, result: Diff, before: Profile, after: Profile) -> None:
    across_vendors = None not in (before.vendors, after.vendors) and before.vendors != after.vendors
    causes.prepare(connection, [result.before_run, result.after_run])
    result.causes, result.classes, operators = (
        _causes(connection, before, after, result.metric, level) for level in ("kernel", "class", "operator")
    )
    _find_patterns(connection, result, before, after)
    result.operators = operators if any(c.kind == "operator" and c.name != "(no operator)" for c in operators) else []
    causes.mark_noise([*result.causes, *result.classes, *result.operators], result.before, result.noise_pct)
    for phase in result.phases:
        if phase.metric != result.metric:
            phase.causes = _causes(connection, before, after, phase.metric, "kernel")
            causes.mark_noise(phase.causes, phase.before, phase.noise_pct)
    if causes.are_all_on_the_host(connection, [result.before_run, result.after_run]):
        result.causes, result.classes = result.operators or result.causes, []
    unmatched_ns = sum(cause.before_ns for cause in result.causes if cause.change == "gone")
    if across_vendors and unmatched_ns > sum(c.before_ns for c in result.causes if c.kind == "kernel") / 2:
        result.causes = result.operators or result.classes
        level = "operators" if result.operators else "classes"
        result.warnings.append(f"the vendors' kernels have little in common, so the causes are {level}")


def _idle_changes(connection: Connection, result: Diff) -> list[IdleChange]:
    """Only where idle time is one of the causes. If a pruned run has lost its rows, all the other's would seem new."""
    runs = [result.before_run, result.after_run]
    if not any((cause.kind, cause.name) == ("time", "idle") for cause in result.causes):
        return []
    if causes.has_lost(connection, runs, "_host_owners"):
        return []
    rows = records(connection, "FROM diff_idle($1::VARCHAR, $2::VARCHAR) WHERE change_ns <> 0", runs)
    return msgspec.convert(rows, list[IdleChange])


def _hidden_shapes(result: Diff) -> Iterator[str]:
    """A shape that is far slower, though its operator or the whole is not."""
    totals = Counter[str]()
    for shape in result.shapes:
        totals[shape.name] += shape.change_ns
    slower = (s for s in result.shapes if (s.ratio or 0) >= FAR_SLOWER and s.change_ns >= (result.before or 0) / 200)
    for shape in [s for s in slower if totals[s.name] < s.change_ns / 2 or (result.change_pct or 0) <= 0][:3]:
        yield f"{shape.name} {short_dims(shape.input_dims)} takes {shape.ratio:.1f} times as long; the total hides it"


def _warnings(result: Diff, before: Profile, after: Profile) -> Iterator[str]:
    yield from profiles.unlike_work(before, after)
    yield from profiles.uncompared_work(before, after)
    for phase in result.phases:
        yield from phase.warnings
        if phase.verdict == "slower" != result.verdict:
            yield f"the phase {phase.phase} is {phase.change_pct:.1f}% slower"
    yield from _hidden_shapes(result)
    if before.basis != "timeline" and result.metric == "kernel_total_ns":
        yield "these are sums of kernel time; whether wall time changed is not recorded"
    if result.metric == before.main_metric:
        yield from profiles.blind_spots(before, after)
        yield from profiles.unseen_gains(before, after)
    if before.times_whole_trace:
        busy, wall = (change_pct(before.metrics[m], after.metrics[m]) or 0 for m in ("gpu_busy_ns", "wall_ns"))
        if busy < -2 and abs(wall) <= 2:
            yield f"GPU busy time fell by {-busy:.1f}%, but wall time did not"
        elif abs(busy - wall) > 2:
            yield f"GPU busy time changed by {busy:+.1f}%, and wall time by {wall:+.1f}%"
