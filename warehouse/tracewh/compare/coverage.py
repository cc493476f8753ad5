"""Keep a capture that holds less of its job from passing for a faster job."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from tracewh.store.connection import Connection

LOST_LAUNCHES_PCT = 2
EMPTY_STEPS_PCT = 5
USUAL_RUNS = 20
"""A team may choose to record fewer ranks. That is usual once most of so many runs have done it."""


class Coverage(NamedTuple):
    """A row of `_run_coverage`."""

    world_size: int | None
    ranks_present: int
    gpus: int
    has_only_launches: bool
    is_cut_off: bool
    has_dropped_events: bool
    empty_steps_pct: float | None
    lost_launches_pct: float | None

    def lost_kernels(self, other: Coverage) -> str | None:
        """Why its times are wrong: kernels ran that it did not record. The reason follows the run's name."""
        if self.has_only_launches:
            return "has launches but no kernels, so GPU tracing was off or failed"
        if other.gpus and not self.gpus:
            return "has no GPU work"
        if self.has_dropped_events and not other.has_dropped_events:
            return "lacks events that the profiler dropped"
        if _exceeds(self.empty_steps_pct, other.empty_steps_pct, EMPTY_STEPS_PCT):
            return f"has no GPU work in {self.empty_steps_pct:.0f}% of a process's steps"
        if _exceeds(self.lost_launches_pct, other.lost_launches_pct, LOST_LAUNCHES_PCT):
            return f"lacks the kernels of {self.lost_launches_pct:.0f}% of a trace's launches"
        return None

    def shortfall(self, other: Coverage) -> str | None:
        """Why it holds less than the other, be it kernels or a part of the job that may have been the slow one."""
        is_resized = self.world_size and other.world_size and self.world_size != other.world_size
        if lost := self.lost_kernels(other):
            return lost
        if self.ranks_present < other.ranks_present and not is_resized:
            return f"has only {self.ranks_present} of {other.ranks_present} ranks"
        if self.gpus < other.gpus and not is_resized:
            return f"has work on only {self.gpus} of {other.gpus} GPUs"
        return "is cut off" if self.is_cut_off and not other.is_cut_off else None


def _exceeds(own: float | None, other: float | None, margin: float) -> bool:
    return own is not None and other is not None and own > other + margin


class Coverages:
    """Of all runs that the connection sees."""

    def __init__(self, connection: Connection) -> None:
        query = f"SELECT to_json(list(run)), {', '.join(Coverage._fields)} FROM _run_coverage GROUP BY ALL"
        alike = ((runs, Coverage(*cells)) for runs, *cells in connection.execute(query).fetchall())
        self._of_run = {run: coverage for runs, coverage in alike for run in msgspec.json.decode(runs)}

    def obstacle(self, before: str, after: str) -> str | None:
        """Why the two runs' times cannot be compared at all."""
        for run, other in ((after, before), (before, after)):
            if why := self._of_run[run].lost_kernels(self._of_run[other]):
                return f"the run {run} {why}"
        return None

    def shortfall(self, earlier: Sequence[str], run: str) -> str | None:
        """Why a run holds less than is usual in the earlier ones."""
        why = self._of_run[run].shortfall(self._usual(earlier[-USUAL_RUNS:] or [run]))
        return why and f"the run {run} {why}"

    def lost_kernels(self, earlier: Sequence[str], run: str) -> str | None:
        why = self._of_run[run].lost_kernels(self._usual(earlier[-USUAL_RUNS:] or [run]))
        return why and f"the run {run} {why}"

    def incomplete(self, runs: Sequence[str]) -> dict[str, str]:
        """The runs of a history that hold less than those before them, each with the reason."""
        kinds = {self._of_run[run] for run in runs}
        fullest = _combined(list(kinds), 0) if kinds else None
        suspects = {kind for kind in kinds if fullest and kind._replace(world_size=None).shortfall(fullest)}
        # The first runs have too few before them, so later ones count too.
        reasons = (
            (run, self.shortfall(runs[max(position - USUAL_RUNS, 0) : max(position, 5)], run))
            for position, run in enumerate(runs)
            if self._of_run[run] in suspects
        )
        return {run: why for run, why in reasons if why}

    def _usual(self, runs: Sequence[str]) -> Coverage:
        return _combined([self._of_run[run] for run in runs], 0.5)


def _combined(many: Sequence[Coverage], quantile: float) -> Coverage:
    """In each respect the fullest at 0, and the median at 0.5. It has GPU work if any has."""

    def chosen(field: str, more_is_fuller: bool = False) -> Any:
        known = sorted((v for one in many if (v := getattr(one, field)) is not None), reverse=more_is_fuller)
        return known[int(quantile * (len(known) - 1))] if known else None

    return Coverage(
        world_size=chosen("world_size", True),
        ranks_present=chosen("ranks_present", True),
        gpus=chosen("gpus", True) or max(one.gpus for one in many),
        has_only_launches=False,
        is_cut_off=chosen("is_cut_off"),
        has_dropped_events=chosen("has_dropped_events"),
        empty_steps_pct=chosen("empty_steps_pct"),
        lost_launches_pct=chosen("lost_launches_pct"),
    )
