"""Which series and diffs have a page, and the links at the top of each page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from tracewh.compare.results import ChangePoint, Series, Trend
from tracewh.report.site import names

Link = tuple[str, str]
"""Its text and its target."""
TOP = [("Front page", names.INDEX), ("Across jobs", names.TEAM)]


class Links:
    def __init__(self, runs: Collection[str], trend: Trend) -> None:
        self.histories = [series for series in trend.series if len(series.points) > 1]
        self.diffs: dict[tuple[str, str], list[Series]] = defaultdict(list)
        """The runs of each diff, with the series whose changes it explains."""
        self._of_run: dict[str, list[Link]] = defaultdict(list)
        for series in self.histories:
            link = _history_link(series)
            for point in series.points:
                self._of_run[point.run].append(link)
        for series in self.histories:
            for change in filter(None, (*series.changes, series.recent)):
                before, after = change.diff_runs
                if before in runs and after in runs:  # a run may just have been removed
                    self.diffs[before, after].append(series)
                    for run in (before, after, change.run):
                        self._of_run[run].append((f"Diff of {before} and {after}", names.diff(before, after)))

    def diff_of(self, change: ChangePoint) -> str | None:
        return names.diff(*change.diff_runs) if change.diff_runs in self.diffs else None

    def atop_report(self, run: str) -> list[Link]:
        return _from_subfolder([*TOP, *self._of_run[run]])

    def atop_diff(self, pair: tuple[str, str]) -> list[Link]:
        reports = [(f"Report of {run}", names.report(run)) for run in pair]
        return _from_subfolder([*TOP, *map(_history_link, self.diffs[pair]), *reports])

    def atop_history(self) -> list[Link]:
        return _from_subfolder(TOP)


def _history_link(series: Series) -> Link:
    return f"History of {series.key.metric}", names.history(series)


def _from_subfolder(links: list[Link]) -> list[Link]:
    return [(text, f"../{target}") for text, target in dict.fromkeys(links)]
