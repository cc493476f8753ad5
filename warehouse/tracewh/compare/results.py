"""What a comparison found. Times are nanoseconds per typical step, or per run where there are no steps."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

import msgspec

from tracewh.results import Result

Verdict = Literal["pass", "regression", "cannot_tell"]
DiffVerdict = Literal["slower", "faster", "same", "cannot_tell"]


class Cause(Result, kw_only=True):
    name: str
    """A kernel, operator or class, or a part of the step such as idle."""
    change_ns: int
    change: str
    """slower, faster, more calls, fewer calls, new or gone; more or less for a part."""
    before_ns: int
    after_ns: int
    before_calls: float | None
    after_calls: float | None
    renamed_from: str | None
    kind: str
    is_hidden: bool = False
    """Other kernels ran beside nearly all of the change, so that it cost or saved no wall time."""
    is_noise: bool = False
    """It is smaller than what the whole changes by chance."""
    id: str | None = None
    """Of a kernel in a diff: its short id, which `whatif --kernel` takes."""
    label: str | None = None
    """Its operator, shapes, short name and id, as in `summary`. Only each run's forty longest kernels have one."""


class VersionChange(Result, kw_only=True):
    name: str
    """A column of `run_versions`, such as driver."""
    before: str
    after: str


class Change(Result, kw_only=True):
    metric: str | None
    unit: str | None = None
    before: float | None = None
    after: float | None = None
    change_pct: float | None = None
    causes: list[Cause] = []
    """Largest first. They add up to the change."""
    uniform_pct: float | None = None
    """If all kernels changed alike, and that is most of the change: by how much. No one kernel is then the cause."""
    version_changes: list[VersionChange] = []
    """The versions and clocks that both sides record, and that changed."""
    warnings: list[str] = []


class MetricChange(Result, kw_only=True):
    metric: str
    unit: str | None
    before: float | None
    after: float | None
    change_pct: float | None


class PhaseChange(Change, kw_only=True):
    phase: str
    is_at_equal_batches: bool = False
    """Whether its figures and causes are means over the batches that both runs have."""
    verdict: DiffVerdict = "cannot_tell"
    noise_pct: float | None = None


class ShapeChange(Result, kw_only=True):
    name: str
    input_dims: str
    before_ns: int
    after_ns: int
    change_ns: int
    ratio: float | None
    """How many times as long one call takes."""


class IdleChange(Result, kw_only=True):
    cause: str
    """One of `slice_causes`."""
    name: str | None
    """The host's call, function or range that owns it, if one was recorded."""
    change_ns: int
    before_ns: int
    after_ns: int


class MemoryChange(Result, kw_only=True):
    """A row of `diff_memory`."""

    op_name: str | None
    module: str | None
    file: str | None
    line: int | None
    function: str | None
    change_bytes: int
    before_bytes: int
    after_bytes: int


class KernelPair(Result, kw_only=True):
    """A replayed kernel before and after. One that only one run has lacks the other side."""

    old_name: str | None
    new_name: str | None
    old_shape: str | None
    new_shape: str | None
    paired_by: str | None
    before_ns: float | None
    """The mean of one launch."""
    after_ns: float | None
    before_launches: int | None
    after_launches: int | None
    before_spread_ns: float | None
    after_spread_ns: float | None
    change_pct: float | None = None
    noise_pct: float | None = None
    """The change that the spread between launches could make by chance."""

    @property
    def is_renamed(self) -> bool:
        return self.paired_by is not None and self.old_name != self.new_name


class CounterChange(Result, kw_only=True):
    """A row of `diff_counters`."""

    name: str
    renamed_from: str | None
    shape: str
    metric: str
    label: str
    unit: str | None
    before: float
    after: float
    change_pct: float | None


class Diff(Change, kw_only=True):
    before_run: str
    after_run: str
    is_at_equal_batches: bool = False
    """Whether its figures and causes are its first phase's, as its `metrics` are of unlike batches or phases."""
    verdict: DiffVerdict = "cannot_tell"
    noise_pct: float | None = None
    """The change that the spread between steps could make by chance."""
    less_work: str | None = None
    """Why one run holds less work than the other. The later one is then never called faster."""
    classes: list[Cause] = []
    operators: list[Cause] = []
    metrics: list[MetricChange] = []
    shapes: list[ShapeChange] = []
    idle: list[IdleChange] = []
    """Largest first. They add up to the change in idle time."""
    memory: list[MemoryChange] = []
    """Largest first. They add up to the change in peak memory."""
    phases: list[PhaseChange] = []
    """Those that both runs have, the main one first."""
    pairs: list[KernelPair] = []
    """Of replayed kernels, the largest change first."""
    counters: list[CounterChange] = []
    """Those that moved, in the order of the pairs."""


class Version(Result, kw_only=True):
    """A run of replayed kernels. Its name, counters and roofline are those of its longest kernel."""

    run: str
    call_ns: float
    """The time of one launch of each of its kernels."""
    spread_ns: float | None
    change_pct: float | None = None
    """Against the version before."""
    speedup: float | None = None
    """Against the first version."""
    is_best: bool = False
    limiter: str | None
    top_stall: str | None
    compute_pct: float | None
    memory_pct: float | None
    achieved_pct: float | None
    registers: int | None
    flop_per_byte: float | None
    flop_per_s: float | None
    peak_flop_per_s: float | None
    peak_bytes_per_s: float | None
    sm_clock_hz: float | None
    kernels: int
    launches: int
    name: str
    short_name: str
    shape: str
    hardware: str | None
    time: datetime


class Versions(Result, kw_only=True):
    versions: list[Version]
    best: str
    """The run that takes the least time."""
    warnings: list[str] = []


class Comparison(MetricChange, kw_only=True):
    """One metric of a check. Its fields mean what the check's do."""

    verdict: Verdict = "cannot_tell"
    reason: str = ""
    threshold_pct: float
    noise_pct: float | None = None
    limit_pct: float | None = None


class Check(Change, kw_only=True):
    """Its figures are those of the worst of its `comparisons`."""

    run: str
    verdict: Verdict
    reason: str
    threshold_pct: float
    noise_pct: float | None = None
    """The spread of the baseline, as a standard deviation."""
    limit_pct: float | None = None
    """The change above which the run fails."""
    baseline_runs: list[str] = []
    comparisons: list[Comparison] = []
    idle: list[IdleChange] = []
    """The change in idle time by its causes, against a single baseline."""
    job: str | None = None
    """The job whose history it was judged against."""
    open_regressions: list[Regression] = []
    """Of that history. They leave the verdict as it is."""
    where: dict[str, str] = {}
    """The labels that selected that history."""
    is_strict: bool = False

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "regression": 1, "cannot_tell": 1 if self.is_strict else 3}[self.verdict]


class SeriesKey(msgspec.Struct, kw_only=True, frozen=True):
    """What the runs of a series share."""

    metric: str
    unit: str | None
    job: str | None = None
    """None for runs that have no label `job`, and recorded no work to tell one by."""
    hardware: str | None
    ranks: int
    basis: str | None
    by: tuple[tuple[str, str | None], ...] = ()
    phase: str | None = None
    """The main phase of a server that has no decode steps."""
    batches: str | None = None
    """Which of a server's runs it has, where others share no batch with them."""


class Point(Result, kw_only=True):
    run: str
    time: datetime
    value: float
    labels: dict[str, str]
    time_source: str


class ChangePoint(Change, kw_only=True):
    run: str
    """The first run at the new level."""
    time: datetime
    labels: dict[str, str]
    previous_run: str
    series: SeriesKey
    diff_runs: tuple[str, str]
    """An ordinary run from before the change and one from after it, for `diff`. Its neighbours may be spikes."""
    earliest_run: str | None = None
    """If the date is uncertain: the earliest run that may be the first at the new level."""
    latest_run: str | None = None
    """And the latest. Both are None if the date is certain."""


class Regression(ChangePoint, kw_only=True):
    """A lasting change for the worse."""

    job: str | None
    state: Literal["open", "accepted", "mended"]
    mended_run: str | None = None
    """The first run of the change that took it back."""
    mended_warnings: list[str] = []
    """Those of that change, such as that it does less work."""
    last_run: str
    """The latest run of its series."""


class Regressions(list[Regression]):
    """The open ones first, newest and largest first. `recent` holds the rises that are too recent to call."""

    def __init__(self, found: list[Regression], recent: list[Regression], trend: Trend) -> None:
        super().__init__(found)
        self.recent, self.trend = recent, trend


class Series(Result, kw_only=True):
    key: SeriesKey
    points: list[Point]
    levels: list[float] = []
    """For each point, the median of its stretch between change points."""
    spikes: list[str] = []
    """Runs far from their level."""
    incomplete: dict[str, str] = {}
    """Runs that are not among the points, as their captures hold less than the others', each with the reason."""
    noise_pct: float | None = None
    changes: list[ChangePoint] = []
    recent: ChangePoint | None = None
    """A move of the last one or two runs, which is too recent to call."""
    follows: Point | None = None
    """The last run of a job that stopped before this one began, and ran the same program at other sizes."""
    is_asked_for: bool = True
    """False for another phase or measure of wall time, which is shown as it changed where the main metric did not."""
    is_at_equal_batches: bool = False
    """Whether its values are not those of `run_metrics`, but what each run would take at one mix of batches."""
    warnings: list[str] = []


class Trend(list[ChangePoint]):
    """The change points, oldest first. `series` holds the histories that they are in."""

    def __init__(self, series: list[Series], threshold_pct: float = 2.0) -> None:
        super().__init__(sorted((c for one in series for c in one.changes), key=lambda c: (c.time, c.run)))
        self.series, self.threshold_pct = series, threshold_pct
        self.where: dict[str, str] = {}
        self.since: datetime | None = None


def change_pct(before: float | None, after: float | None) -> float | None:
    if before is None or after is None:
        return None
    return 100 * (after - before) / abs(before) if before else None if after else 0.0
