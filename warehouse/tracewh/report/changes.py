"""Diffs, trends and verdicts as a person reads them."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tracewh.compare import launches
from tracewh.compare.diff import FAR_SLOWER
from tracewh.compare.levels import MIN_RUNS
from tracewh.compare.results import (
    Cause,
    Change,
    ChangePoint,
    Check,
    CounterChange,
    Diff,
    IdleChange,
    PhaseChange,
    Series,
    SeriesKey,
    ShapeChange,
    Trend,
)
from tracewh.demangling import demangled
from tracewh.names import short_dims
from tracewh.report import memory
from tracewh.report.chart import history_chart
from tracewh.report.rows import Rows
from tracewh.report.screen import Block, Drawing, Heading, Table, Text
from tracewh.report.text import Figure, count_of, duration, label_text, number, percent, quantity, shorten, split_id

CAUSES_SHOWN = 8
KERNELS_WITH_COUNTERS = 3
COUNTERS_SHOWN = 30
BY_BATCH = "_batch_parts"
TOO_NOISY_PCT = 10
SHORTEST_SERIES = 2 * MIN_RUNS
VERSIONS = {
    "cuda_driver": "the driver's CUDA",
    "cuda": "CUDA",
    "rocm": "ROCm",
    "nccl": "NCCL",
    "sm_clock_hz": "SM clock",
    "memory_clock_hz": "memory clock",
}
CHANGES_OF_TIME = ("slower", "faster", "more", "less")
VERDICTS = {"pass": "PASS", "regression": "REGRESSION", "cannot_tell": "CANNOT TELL"}


def diff_blocks(diff: Diff) -> Iterator[Block]:
    yield Heading(f"{diff.before_run} → {diff.after_run}", "diff_metrics")
    if diff.metric:
        yield Text(diff_headline(diff))
    yield from (Text(f"warning: {warning}") for warning in diff.warnings)
    yield from map(Text, [*remarks(diff), *pairings(diff)])
    moved = [m for m in diff.metrics if m.metric != diff.metric and (m.before or m.after)]
    if moved:
        rows = [
            (m.metric, quantity(m.before, m.unit), quantity(m.after, m.unit), percent(m.change_pct, True))
            for m in moved
        ]
        yield Table(("metric", "before", "after", "change"), rows)
    if len(diff.phases) > 1 or any(phase.warnings for phase in diff.phases):
        yield Heading("By phase", "phase_summary")
        yield Table(("before", "after", "change", "verdict", "phase"), [phase_row(phase) for phase in diff.phases])
    level = cause_level(diff)
    lists = {level: diff.causes, "class": diff.classes, "operator": diff.operators}
    for kind, causes in lists.items():
        if causes:
            yield Heading(f"By {kind}", macro_behind(diff, kind))
            yield _cause_table(causes, CAUSES_SHOWN if kind == level else 5)
    yield from memory.diff_blocks(diff)
    yield from _counter_blocks(diff)
    if idle_matters(diff):
        yield Heading("Idle time, by cause", "diff_idle")
        yield _idle_table(diff.idle, 6)
    if diff.shapes:
        yield Heading("By shape", "diff_shapes")
        yield Table(("change", "before", "after", "a call", "name"), [shape_row(s) for s in shown_shapes(diff, 5)])
    for phase in diff.phases:
        if phase.causes and phase.verdict != "same":
            yield Heading(
                f"By kernel, in the phase {phase.phase}", BY_BATCH if phase.is_at_equal_batches else "diff_phase"
            )
            yield _cause_table(phase.causes, 5)


def pairings(diff: Diff) -> list[str]:
    """Which replayed kernels were taken for one, and why."""
    renamed = {(pair.old_name or "", pair.new_name or ""): pair.paired_by for pair in diff.pairs if pair.is_renamed}
    lines = [f"Paired {' with '.join(_told_apart(*names))}, by {why}." for names, why in renamed.items()]
    rest = len(lines) - CAUSES_SHOWN
    return lines[:CAUSES_SHOWN] + ([f"diff_launches has {count_of(rest, 'more such pair')}."] if rest > 0 else [])


def _told_apart(old: str, new: str) -> list[str]:
    """Two names, shortened so that where they differ still shows."""
    names = [demangled(old), demangled(new)]
    short = [shorten(name, 60) for name in names]
    if short[0] != short[1]:
        return short
    alike = next((i for i, (one, other) in enumerate(zip(*names)) if one != other), min(map(len, names)))
    start = max(alike - 20, 0)
    return ["…" * (start > 0) + name[start : start + 60] + "…" * (len(name) > start + 60) for name in names]


def _counter_blocks(diff: Diff) -> Iterator[Block]:
    """A stall is shown in cycles where those are known, as its share also moves when another stall does."""
    by_kernel: dict[tuple[str, str], dict[str, CounterChange]] = {}
    for one in diff.counters:
        if one.metric != "duration_ns" and one.unit != "hz":
            by_kernel.setdefault((one.name, one.shape), {})[one.metric] = one
    for (name, shape), moved in list(by_kernel.items())[:KERNELS_WITH_COUNTERS]:
        in_cycles = any(metric.startswith("stall_cycles.") for metric in moved)
        shown = [one for metric, one in moved.items() if not (in_cycles and metric.startswith("stall_pct."))]
        size = f", at {shape}" if sum(pair.new_name == name for pair in diff.pairs) > 1 else ""
        yield Heading(f"Counters that moved in {shorten(demangled(name), 60)}{size}", "diff_counters")
        yield Table(("before", "after", "change", "counter"), [_counter_row(one) for one in shown[:COUNTERS_SHOWN]])
        if len(shown) > COUNTERS_SHOWN:
            yield Text(f"And {len(shown) - COUNTERS_SHOWN:,} more.")
    if len(by_kernel) > KERNELS_WITH_COUNTERS:
        yield Text(f"Counters also moved in {count_of(len(by_kernel) - KERNELS_WITH_COUNTERS, 'other kernel')}.")


def _counter_row(one: CounterChange) -> tuple[str, ...]:
    if one.unit == "%":
        return percent(one.before), percent(one.after), Figure(f"{one.after - one.before:+.1f} points"), one.label
    change = Figure("new") if one.change_pct is None else percent(one.change_pct, True)
    return quantity(one.before, one.unit), quantity(one.after, one.unit), change, one.label


def idle_matters(diff: Diff | Check) -> bool:
    """Whether one of its causes moved by 1% of the whole."""
    by_cause = Counter[str]()
    for one in diff.idle:
        by_cause[one.cause] += one.change_ns
    return any(abs(ns) >= (diff.before or 0) / 100 for ns in by_cause.values())


def _idle_table(changes: Sequence[IdleChange], most: int) -> Table:
    """The changes that are not shown are summed by cause."""
    rest: dict[str, list[IdleChange]] = {}
    for one in changes[most:]:
        rest.setdefault(one.cause, []).append(one)
    groups = [*([one] for one in changes[:most]), *rest.values()]
    rows = []
    for group in sorted(groups, key=lambda group: -abs(sum(one.change_ns for one in group))):
        before, after = sum(one.before_ns for one in group), sum(one.after_ns for one in group)
        name = (group[0].name or "") if len(group) == 1 else f"{len(group):,} others"
        rows.append((duration(after - before, True), duration(before), duration(after), group[0].cause, name))
    return Table(("change", "before", "after", "cause", "on the host"), rows)


def shown_shapes(diff: Diff, most: int) -> list[ShapeChange]:
    """The largest changes, and the largest of those that are far slower."""
    slower = [shape for shape in diff.shapes[most:] if (shape.ratio or 0) >= FAR_SLOWER]
    return [*diff.shapes[:most], *slower[:2]]


def shape_row(shape: ShapeChange) -> tuple[str, ...]:
    times = Figure("" if shape.ratio is None else f"×{shape.ratio:.2f}")
    name = f"{shape.name} {short_dims(shape.input_dims)}"
    return duration(shape.change_ns, True), duration(shape.before_ns), duration(shape.after_ns), times, name


def phase_row(phase: PhaseChange) -> tuple[str, ...]:
    verdict = phase.verdict.replace("_", " ") + ("" if phase.noise_pct is None else f" (±{phase.noise_pct:.1f}%)")
    return duration(phase.before), duration(phase.after), percent(phase.change_pct, True), verdict, phase.phase


def cause_level(diff: Diff) -> str:
    """What its causes are: kernels, or across vendors, operators or classes."""
    return next((cause.kind for cause in diff.causes if cause.kind != "time"), "kernel")


def macro_behind(diff: Diff, level: str) -> str:
    macros = {"kernel": "diff_kernels", "class": "diff_classes", "operator": "diff_operators"}
    if diff.is_at_equal_batches:
        return BY_BATCH
    if diff.metric == launches.METRIC:
        return "diff_launches"
    return macros[level] if diff.metrics else "diff_calls"


def diff_headline(diff: Diff) -> str:
    if diff.is_at_equal_batches and diff.before is None:
        return f"{diff.metric} cannot be compared: the runs share no batch of the later one's main phase"
    how = _per_launch(diff)
    if diff.is_at_equal_batches:
        main = diff.phases[0]
        how = " at equal batches" if main.is_at_equal_batches else f" in the phase {main.phase}"
    return f"{change_text(diff)}{how}: {diff_verdict(diff)}"


def _per_launch(change: Change) -> str:
    return " for one launch of each kernel" if change.metric == launches.METRIC else ""


def diff_verdict(diff: Diff) -> str:
    by_call = diff.metric == launches.METRIC
    if diff.less_work and diff.verdict == "cannot_tell":
        return "cannot tell, as the runs do not hold the same work"
    if by_call and diff.noise_pct is None:
        return launches.UNKNOWN_NOISE
    if diff.noise_pct is None:
        return "no change" if diff.verdict == "same" else "the noise is unknown, as that takes repeated steps"
    if diff.verdict == "cannot_tell":
        return "cannot tell; see the warnings"
    side = "within" if diff.verdict == "same" else f"{diff.verdict}, beyond"
    return f"{side} the noise between {'launches' if by_call else 'steps'} (±{diff.noise_pct:.1f}%)"


def check_blocks(check: Check) -> Iterator[Block]:
    yield Heading(f"{VERDICTS[check.verdict]}: {check.run}")
    if check.before is not None and check.baseline_runs:
        runs = check.baseline_runs
        baseline = runs[0] if len(runs) == 1 else f"the median of {len(runs)} runs, {runs[0]} to {runs[-1]}"
        yield Text(f"{change_text(check)}{_per_launch(check)}, against {baseline}")
    yield Text(f"{check.reason[0].upper()}{check.reason[1:]}.")
    yield from (Text(f"warning: {warning}") for warning in check.warnings)
    yield from map(Text, remarks(check))
    if len(check.comparisons) > 1:
        rows = [
            (c.metric, quantity(c.before, c.unit), quantity(c.after, c.unit), percent(c.change_pct, True),
             percent(c.limit_pct), c.verdict.replace("_", " "))
            for c in check.comparisons
        ]  # fmt: skip
        yield Table(("metric", "before", "after", "change", "limit", "verdict"), rows)
    if check.causes and check.verdict != "pass":
        yield _cause_table(check.causes, 5)
        yield from _idle_behind(check)
    if check.open_regressions:
        yield Heading("Open regressions of this job", "regressions")
        yield from (Text(f"{change_point_text(one)}.") for one in check.open_regressions)
        yield Text(f"They leave this verdict as it is. {accept_text(check.where)}")


def _idle_behind(check: Check) -> Iterator[Block]:
    if idle_matters(check):
        yield Heading("Idle time, by cause", "diff_idle")
        yield _idle_table(check.idle, 3)
    elif (check.causes[0].kind, check.causes[0].name) == ("time", "idle") and len(check.baseline_runs) > 1:
        command = shlex.join(["tracewh", "diff", check.baseline_runs[-1], check.run])
        yield Text(f"To see why the GPU was idle, run `{command}`.")


def trend_blocks(trend: Trend, width: int) -> Iterator[Block]:
    shown, remark = worth_showing(trend)
    for series in shown:
        yield from _series_blocks(series, width)
    if remark and shown:
        yield Heading("Not shown")
    if remark:
        yield Text(remark, 1 if shown else 0)


def worth_showing(trend: Trend) -> tuple[list[Series], str]:
    """The series that are long enough to hold a change, or else all; and a sentence on the rest."""
    shown = [series for series in trend.series if len(series.points) >= SHORTEST_SERIES] or trend.series
    if runs := sum(len(series.points) for series in trend.series[len(shown) :]):
        return shown, f"{count_of(runs, 'run')} in series of fewer than {SHORTEST_SERIES}, too short to hold a change."
    return shown, "" if shown else "No run matches."


def accept_text(where: Mapping[str, str]) -> str:
    options = "".join(f" --where {shlex.quote(f'{key}={value}')}" for key, value in where.items())
    return f"If a regression was intended, `tracewh accept RUN{options}` with its first run closes it."


def blind_spots(series: Series) -> list[str]:
    """Sentences on what a series leaves out, where a regression could hide."""
    found = []
    if series.follows:
        old, new = series.follows, series.points[0]
        values = " → ".join(quantity(point.value, series.key.unit) for point in (old, new))
        found.append(
            f"From {new.run} on, the program of {old.run} runs at other sizes ({values}), so it counts as another job. "
            "To compare the two, give their runs the same label `job`."
        )
    if series.incomplete:
        newest = list(series.incomplete.values())[-1]
        found.append(f"Left out as incomplete: {count_of(len(series.incomplete), 'run')}. The newest: {newest}.")
    return found


def unjudged_text(trend: Trend) -> str:
    """A sentence on the runs in which a regression could not have been found."""
    asked_for = [series for series in trend.series if series.is_asked_for]
    short = sum(len(series.points) for series in asked_for if len(series.points) < SHORTEST_SERIES)
    noisy = [series_title(series.key) for series in asked_for if is_too_noisy(series)]
    sentences = [f"Not judged: {count_of(short, 'run')} in series of fewer than {SHORTEST_SERIES}."] if short else []
    sentences += [f"Too noisy to tell: {title}." for title in noisy]
    return " ".join([*sentences, *(sentence for series in asked_for for sentence in blind_spots(series))])


def is_too_noisy(series: Series) -> bool:
    return len(series.points) >= SHORTEST_SERIES and (series.noise_pct or 0) > TOO_NOISY_PCT


def series_title(key: SeriesKey) -> str:
    ranks = count_of(key.ranks, "rank") * (key.ranks > 1)
    basis = key.basis if key.basis != "timeline" else ""
    split = label_text({name: value for name, value in key.by if name != "job"})
    return " · ".join(filter(None, (key.job, key.metric, key.phase, key.batches, key.hardware, ranks, basis, split)))


def series_text(series: Series) -> str:
    text = count_of(len(series.points), "run")
    text += f", noise {series.noise_pct:.1f}%" if series.noise_pct is not None else ""
    if series.spikes:
        text += f", {count_of(len(series.spikes), 'spike')} (last: {series.spikes[-1]})"
    if len(series.points) < SHORTEST_SERIES:
        return f"{text}: finding a change takes {SHORTEST_SERIES} runs"
    if not series.changes and not series.recent and is_too_noisy(series):
        return f"{text}: too noisy to tell. If these runs are of several jobs, label them job=NAME"
    text += f": {count_of(len(series.changes), 'lasting change') if series.changes else 'no lasting change'}"
    if move := series.recent:
        return f"{percent(move.change_pct, True)} since {move.run}, which is too recent to call. Before that, {text}"
    return text


def change_text(change: Change) -> str:
    before, after = (quantity(value, change.unit) for value in (change.before, change.after))
    return f"{change.metric} {before} → {after} ({percent(change.change_pct, True)})"


def change_point_text(change: ChangePoint) -> str:
    labels = f", {label_text(change.labels)}" if change.labels else ""
    return f"From {change.run} ({change.time:%Y-%m-%d}{labels}): {change_text(change)}"


def date_text(change: ChangePoint) -> str:
    """Empty if the date is certain."""
    if not change.earliest_run:
        return ""
    return f"The date is uncertain: it began with one of the runs from {change.earliest_run} to {change.latest_run}."


def uniform_text(change: Change) -> str:
    """Empty unless all kernels changed alike. Where it is not, it stands in place of the largest cause."""
    if change.uniform_pct is None:
        return ""
    verb = "slowed" if change.uniform_pct > 0 else "sped up"
    return (
        f"All kernels {verb} alike, by about {abs(change.uniform_pct):.0f}%: "
        "look at what they share, such as the GPU, its clocks and driver, or the size of the batch."
    )


def versions_text(change: Change) -> str:
    """Empty if no recorded version changed."""
    changed = ", ".join(
        f"{VERSIONS.get(one.name, one.name)} {one.before} → {one.after}" for one in change.version_changes
    )
    return f"Changed with it: {changed}." if changed else ""


def remarks(change: Change) -> list[str]:
    """The sentences that go before a change's causes."""
    date = date_text(change) if isinstance(change, ChangePoint) else ""
    return [text for text in (date, uniform_text(change), versions_text(change)) if text]


def recent_text(series: Series) -> str:
    return f"Too recent to call. {change_point_text(series.recent)}" if series.recent else ""


def cause_rows(changes: Iterable[Change], *own_columns: str) -> Rows:
    """For CSV: one row per cause, after its change's own columns."""
    columns = (*own_columns, "metric", "before", "after", "change_pct")
    fields = Cause.__struct_fields__
    rows = [
        (*(getattr(change, column) for column in columns), *(getattr(cause, field, None) for field in fields))
        for change in changes
        for cause in (change.causes if change.causes else (None,))
    ]
    return Rows((*columns, *fields), rows)


def _series_blocks(series: Series, width: int) -> Iterator[Block]:
    yield Heading(series_title(series.key), "run_metrics")
    yield Drawing(history_chart(series, width))
    yield Text(series_text(series))
    yield from map(Text, blind_spots(series) if series.follows else ())
    yield from (Text(f"warning: {warning}") for warning in series.warnings)
    for change in filter(None, (*series.changes, series.recent)):
        yield from change_blocks(change, recent_text(series) if change is series.recent else change_point_text(change))


def change_blocks(change: ChangePoint, heading: str) -> Iterator[Block]:
    yield Heading(heading)
    yield from (Text(f"warning: {warning}") for warning in change.warnings if "--time" not in warning)
    yield from map(Text, remarks(change))
    if change.causes:
        yield _cause_table(change.causes, 4)


def _cause_table(causes: Sequence[Cause], most: int) -> Table:
    shown = causes if len(causes) <= most + 1 else causes[:most]
    rows = [
        (duration(c.change_ns, True), how_text(c), duration(c.before_ns), duration(c.after_ns), _calls(c), _name(c))
        for c in shown
    ]
    if rest := causes[len(shown) :]:
        change, before, after = (sum(getattr(c, f) for c in rest) for f in ("change_ns", "before_ns", "after_ns"))
        rows.append((duration(change, True), "", duration(before), duration(after), Figure(), f"{len(rest):,} others"))
    return Table(("change", "how", "before", "after", "calls", "name"), rows)


def how_text(cause: Cause) -> str:
    """Only a time can change by chance. Work that is new or gone, or called more often, is a fact however small."""
    is_noise = cause.is_noise and cause.change in CHANGES_OF_TIME
    return cause.change + (", hidden" if cause.is_hidden else ", within noise" if is_noise else "")


def _calls(cause: Cause) -> Figure:
    before, after = number(cause.before_calls or 0), number(cause.after_calls or 0)
    return Figure("" if cause.kind == "time" else before if before == after else f"{before} → {after}")


def readable_name(cause: Cause) -> str:
    """As `summary` shows a kernel, without its id."""
    return split_id(cause.label)[0] if cause.label else demangled(cause.name)


def name_with_id(cause: Cause, remark: str = "") -> str:
    return readable_name(cause) + remark + (f" [{cause.id}]" if cause.id else "")


def _name(cause: Cause) -> str:
    return name_with_id(cause, f" (was {demangled(cause.renamed_from)})" if cause.renamed_from else "")
