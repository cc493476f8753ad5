"""Keep a change in tracewh from passing for a change in the job."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec

from tracewh.compare.results import Point
from tracewh.store.connection import Connection


class Method(NamedTuple):
    """A row of `_run_methods`, and of `_run_figures`."""

    derived_by: str
    read_by: str
    has_old_reader: bool
    has_old_times: bool
    is_final: bool
    launches: float | None
    stalls_recur: bool | None
    may_hide_stalls: bool | None
    has_one_spike: bool | None

    def misses_stalls_of(self, other: Method) -> bool:
        """Whether its typical step may leave out slow steps that the other's would count."""
        if not self.may_hide_stalls or other.stalls_recur is None:
            return False
        return other.stalls_recur or not self.has_one_spike


class Methods:
    def __init__(self, connection: Connection) -> None:
        cells = ", ".join(Method._fields)
        query = f"SELECT to_json(list(run)), {cells} FROM _run_methods JOIN _run_figures USING (run) GROUP BY ALL"
        alike = ((runs, Method(*method)) for runs, *method in connection.execute(query).fetchall())
        self._of_run = {run: method for runs, method in alike for run in msgspec.json.decode(runs)}

    def obstacle(self, before: str, after: str) -> str | None:
        """Why a difference between two runs may be tracewh's own."""
        one, other = self._of_run[before], self._of_run[after]
        if one is other:
            return None
        for run, own, theirs in ((before, one, other), (after, other, one)):
            if own.misses_stalls_of(theirs):
                return (
                    f"{run} was pruned by a version whose typical step left out stalls that recur: "
                    "compare mean_step_wall_ns, or ingest its files again with --replace"
                )
        is_same_work = math.isclose(one.launches or 0, other.launches or 0, rel_tol=0.01)
        if one.derived_by != other.derived_by and (one.is_final or other.is_final):
            return None if is_same_work else f"{before} or {after} was pruned, and derived by another version"
        if one.derived_by != other.derived_by:
            return f"{before} and {after} were derived by different versions or kernel rules: run `tracewh refresh`"
        if one.read_by == other.read_by or not (one.has_old_reader or other.has_old_reader):
            return None
        # A reader that keeps the times can still find other kernels.
        if is_same_work and not (one.has_old_times or other.has_old_times):
            return None
        return f"{before} and {after} were read by different versions of tracewh: run `tracewh refresh --reread`"

    def breaks(self, points: Sequence[Point]) -> dict[int, str]:
        """The positions of the runs that cannot be compared with the one before, each with the reason."""
        reasons = (self.obstacle(before.run, after.run) for before, after in pairwise(points))
        return {position: reason for position, reason in enumerate(reasons, 1) if reason}
