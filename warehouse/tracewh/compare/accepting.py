"""Mark a regression as intended with a label on its first run, or take that label away."""

from __future__ import annotations

from collections.abc import Callable

from tracewh.compare.regressions import label_of, recent_rises, regressions_in, size_pct, starts_near
from tracewh.compare.results import Regression, Series, Trend
from tracewh.errors import TracewhError

NAMED_AT_MOST = 5


def accept(trend: Trend, run: str, undo: bool, label: Callable[..., object]) -> list[Regression]:
    """Returns the regressions that began at the run, in their new state. `label` is `Warehouse.label`."""
    found = begun_at(trend, run)
    if undo:
        for marked, key in marks_of(trend, found):
            label(marked, unset=[key])
    else:
        label(run, labels_for(found))
    for one in found:
        one.state = "mended" if one.mended_run else "open" if undo else "accepted"
    return found


def begun_at(trend: Trend, run: str) -> list[Regression]:
    """The regressions that began at this run, or may have. One that is too recent to call counts too."""
    every = [*regressions_in(trend), *recent_rises(trend)]
    if found := [one for one in every if run in starts_near(_series_of(trend, one), one, margin=0)]:
        return found
    still_open = list(dict.fromkeys(one.run for one in every if one.state == "open"))
    hint = f"the open ones began at {', '.join(still_open[:NAMED_AT_MOST])}" if still_open else "none is open"
    raise TracewhError(f"no regression began at {run}; {hint}. If you listed it with --where or --by, give those too")


def labels_for(found: list[Regression]) -> dict[str, str]:
    return {label_of(one): f"{size_pct(one):.1f}%" for one in found}


def marks_of(trend: Trend, found: list[Regression]) -> list[tuple[str, str]]:
    """The runs and labels that make these regressions accepted."""
    marks = []
    for one in found:
        near = starts_near(series := _series_of(trend, one), one)
        marks += [(p.run, label_of(one)) for p in series.points if p.run in near and label_of(one) in p.labels]
    return marks


def _series_of(trend: Trend, one: Regression) -> Series:
    return next(series for series in trend.series if series.key == one.series and one.run in _runs_of(series))


def _runs_of(series: Series) -> set[str]:
    return {point.run for point in series.points}
