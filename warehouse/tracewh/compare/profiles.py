"""What kind of work a run holds, and why two runs' may not be alike."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from tracewh.catalog.querying import records
from tracewh.compare import batches
from tracewh.compare.results import change_pct
from tracewh.store.connection import Connection
from tracewh.units import duration_text

MAIN = "main"
SERVING = ("decode", "mixed", "prefill", "idle")
"""How often these phases come is up to the requests, not to the program."""
SAME_WORK_PCT = 5
LEAST_PHASE_PCT = 1
BLIND_SPOT_PCT = 10


class Phase(msgspec.Struct):
    """A row of `phase_summary`."""

    phase: str | None
    is_main: bool
    steps: int
    typical_steps: int
    slow_steps: int
    wall_ns: float
    noise_ns: float | None
    share_pct: float | None
    tokens: float | None
    mean_wall_ns: float
    stalls_recur: bool | None
    mix: Any = None
    """Its `batches.Mix`, where the markers tell the batch sizes."""

    @property
    def name(self) -> str:
        return self.phase or MAIN

    @property
    def metric(self) -> str:
        return "step_wall_ns" if self.is_main else f"phase.{self.phase}.wall_ns"

    @property
    def matters(self) -> bool:
        return (self.share_pct or 0) >= LEAST_PHASE_PCT and self.phase not in ("idle", "empty")


class Profile(msgspec.Struct):
    """A row of `_run_figures`, with the run's phases and metrics."""

    run: str
    hardware: str | None
    ranks: int
    basis: str | None
    main_metric: str | None
    steps: int | None
    step_source: str | None
    wall_ns: float | None
    compute_ns: float | None
    launches: float | None
    vendors: list[str] | None
    busy_ns: float | None
    outside_steps_ns: float | None
    ran_out_of_memory: bool = False
    phases: list[Phase] = []
    metrics: dict[str, float] = {}
    units: dict[str, str | None] = {}

    @property
    def main(self) -> Phase | None:
        return next((phase for phase in self.phases if phase.is_main), None)

    @property
    def times_whole_trace(self) -> bool:
        return self.main_metric == "gpu_busy_ns"

    def counterpart(self, phase: Phase) -> Phase | None:
        """Main phases are each other's, unless both runs say what they serve."""
        if phase.is_main and self.main and not (phase.name in SERVING and self.main.name in SERVING):
            return self.main
        return next((own for own in self.phases if own.name == phase.name), None)


def profiles_of(connection: Connection, runs: Sequence[str]) -> dict[str, Profile]:
    wanted = "WHERE run IN (SELECT unnest($1::VARCHAR[]))"
    query = f"FROM _run_figures {wanted}"
    found = {row["run"]: msgspec.convert(row, Profile) for row in records(connection, query, [list(runs)])}
    for row in records(connection, f"SELECT run FROM _run_coverage {wanted} AND ran_out_of_memory", [list(runs)]):
        found[row["run"]].ran_out_of_memory = True
    mixes = batches.read_mixes(connection, runs)
    for row in records(connection, f"FROM phase_summary {wanted} ORDER BY NOT is_main, share_pct DESC", [list(runs)]):
        found[row["run"]].phases.append(msgspec.convert(row | {"mix": mixes.get((row["run"], row["phase"]))}, Phase))
    query = f"SELECT run, metric, value, unit FROM _run_values {wanted} AND isfinite(value) ORDER BY metric"
    for run, metric, value, unit in connection.execute(query, [list(runs)]).fetchall():
        found[run].metrics[metric], found[run].units[metric] = value, unit
    return found


def needs_equal_batches(old: Phase, new: Phase) -> bool:
    """Whether their typical steps are of different batches, or only one of them stands for its run."""
    return bool(old.mix and new.mix) and (old.is_main != new.is_main or not batches.are_alike([old.mix, new.mix]))


def at_equal_batches(before: Profile, after: Profile) -> tuple[Profile, Profile]:
    """Two servers with their step times at the batches that both ran, and no other metric that a batch moves."""
    old, new = before.main, after.main
    if not (old and new and (needs_equal_batches(old, new) or before.counterpart(new) is not old)):
        return before, after
    kept = [
        {name: value for name, value in side.metrics.items() if name.startswith(("measured.", "peak_"))}
        for side in (before, after)
    ]
    for metric in ("step_wall_ns", batches.MEAN) if before.counterpart(new) is old else ():
        if both := batches.shared([old.mix], [new.mix], metric):
            kept[0][metric], kept[1][metric] = both.before_ns, both.after_ns
    return msgspec.structs.replace(before, metrics=kept[0]), msgspec.structs.replace(after, metrics=kept[1])


def mismatches(before: Profile, after: Profile) -> Iterator[str]:
    """Why these two runs would not be in one series."""
    for column, what in (("hardware", "hardware"), ("ranks", "rank count"), ("basis", "basis")):
        one, other = getattr(before, column), getattr(after, column)
        if one != other:
            verb = "may differ" if None in (one, other) else "differs"
            yield f"the {what} {verb}: {one or 'unknown'} against {other or 'unknown'}"
    if before.basis == after.basis and before.main_metric != after.main_metric:
        is_guessed = "inferred" in (before.step_source, after.step_source)
        advice = "; after `tracewh refresh --steps marked`, whole traces are compared" if is_guessed else ""
        yield f"the runs are measured differently: {before.main_metric} against {after.main_metric}{advice}"


def unlike_work(before: Profile, after: Profile) -> Iterator[str]:
    """Why their main metrics do not time the same thing."""
    if not before.launches or not after.launches:
        return
    counts = f"{before.launches:,.0f} kernels against {after.launches:,.0f}"
    if before.times_whole_trace and after.times_whole_trace and differ(before.launches, after.launches):
        yield (
            f"without steps, whole traces are compared, and their lengths differ: {counts}; "
            "name the steps with `tracewh refresh --step-pattern`"
        )
    ratio = max(before.launches, after.launches) / min(before.launches, after.launches)
    if "inferred" in (before.step_source, after.step_source) and ratio > 1.9:
        yield f"the inferred steps may be different periods, of {counts}; name them with `--step-pattern`"


def uncompared_work(before: Profile, after: Profile) -> Iterator[str]:
    """Work that has no counterpart in the other run."""
    for own, other in ((after, before), (before, after)):
        for phase in own.phases:
            if other.phases and phase.matters and not other.counterpart(phase):
                yield f"only {own.run} has the phase {phase.name}, which is {phase.share_pct:.0f}% of its time"
    yield from work_outside_steps(before, after)
    yield from failures(before, after)


def failures(*runs: Profile) -> Iterator[str]:
    for profile in runs:
        if profile.ran_out_of_memory:
            yield f"{profile.run} ran out of memory, so its peak leaves out the request that failed; see out_of_memory"


def work_outside_steps(before: Profile, after: Profile) -> Iterator[str]:
    grown_ns = (after.outside_steps_ns or 0) - (before.outside_steps_ns or 0)
    # Either end of a capture may cut a step.
    if after.step_source == "inferred" and grown_ns > max(0.1 * (after.busy_ns or 0), 2 * (after.wall_ns or 0)):
        yield f"{after.run} has {duration_text(grown_ns)} more GPU work outside its steps"


def blind_spots(before: Profile, after: Profile) -> Iterator[str]:
    """A loss of wall time that the main metric does not show."""
    before, after = at_equal_batches(before, after)
    if before.steps:
        metric, what = "mean_step_wall_ns", "the mean of all steps"
        why = "a few steps are much longer, which a typical step leaves out; see step_summary"
    else:
        metric, what, why = "wall_ns", "wall time", "GPU busy time does not show that; see idle_gaps"
    seen, whole = (change_pct(before.metrics.get(m), after.metrics.get(m)) for m in (before.main_metric or "", metric))
    if seen is not None and whole is not None and whole > max(seen, 0) + BLIND_SPOT_PCT:
        yield f"{what} rose by {whole:.1f}%: {why}"


def unseen_gains(before: Profile, after: Profile) -> Iterator[str]:
    """A fall of the mean step that the typical step does not show."""
    before, after = at_equal_batches(before, after)
    seen, whole = (
        change_pct(before.metrics.get(m), after.metrics.get(m)) for m in ("step_wall_ns", "mean_step_wall_ns")
    )
    if seen is not None and whole is not None and whole < min(seen, 0) - BLIND_SPOT_PCT:
        yield (
            f"the mean of all steps fell by {-whole:.1f}%: {before.run} has a few much longer steps, "
            "which a typical step leaves out; see step_summary"
        )


def has_recurring_work(before: Profile, after: Profile) -> bool:
    """Whether the later run has slow or new work every few steps, which only the mean of all steps shows."""
    is_new = (p.steps > 1 and p.name not in SERVING and not before.counterpart(p) for p in after.phases)
    if before.main and after.main and needs_equal_batches(before.main, after.main):
        return any(is_new)  # its slow steps are its large batches, and stalls count in the time of each batch
    return bool(after.main and after.main.slow_steps > 1 and not after.main.stalls_recur) or any(is_new)


def differ(one: float | None, other: float | None) -> bool:
    return one is not None and other is not None and not math.isclose(one, other, rel_tol=SAME_WORK_PCT / 100)
