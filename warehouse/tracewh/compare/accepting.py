"""Find the runs whose label says that a regression was meant."""

from __future__ import annotations

from tracewh.compare.regressions import ACCEPTED, LABEL, recent_rises, regressions_in, starts_near
from tracewh.compare.results import Regression, Trend
from tracewh.errors import TracewhError

NAMED_AT_MOST = 5


def begun_at(trend: Trend, run: str) -> list[Regression]:
    """The regressions that began at this run, or may have. One that is too recent to call counts too."""
    every = [*regressions_in(trend), *recent_rises(trend)]
    if found := [one for one in every if run in (one.run, *_uncertain_starts(trend, one))]:
        return found
    still_open = list(dict.fromkeys(one.run for one in every if one.state == "open"))
    hint = f"the open ones began at {', '.join(still_open[:NAMED_AT_MOST])}" if still_open else "none is open"
    raise TracewhError(f"no regression began at {run}; {hint}")


def marked_runs(trend: Trend, found: list[Regression]) -> list[str]:
    """The runs whose labels make these regressions accepted."""
    marked = []
    for one in found:
        series = next(series for series in trend.series if series.key == one.series)
        near = starts_near(series, one)
        marked += [point.run for point in series.points if point.run in near and point.labels.get(LABEL) == ACCEPTED]
    return list(dict.fromkeys(marked))


def _uncertain_starts(trend: Trend, one: Regression) -> list[str]:
    if not one.earliest_run or not one.latest_run:
        return []
    runs = [point.run for series in trend.series if series.key == one.series for point in series.points]
    return runs[runs.index(one.earliest_run) : runs.index(one.latest_run) + 1]
