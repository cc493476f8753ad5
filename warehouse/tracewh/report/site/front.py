"""The front page: what got slower, who should look at it, and where the most is to be won."""

from __future__ import annotations

from collections.abc import Sequence

from tracewh.compare.regressions import recent_rises, regressions_in
from tracewh.compare.results import Cause, Regression, Series, Trend
from tracewh.report import changes
from tracewh.report.facts import Record
from tracewh.report.html import Page
from tracewh.report.site import names
from tracewh.report.site.links import Links
from tracewh.report.text import duration, label_text, quantity

CAUSES_SHOWN = 2
NOT_SHOWN = ("made_from", "events")


def front_page(runs: list[Record], trend: Trend, links: Links, origin: str) -> Page:
    moves: list[tuple[Regression, str]] = [(one, one.state) for one in regressions_in(trend)]
    moves += [(one, "recent" if one.state == "open" else one.state) for one in recent_rises(trend)]
    data = {
        "origin": origin,
        "links": [("Across jobs", names.TEAM)],
        "regressions": _regressions(moves, links),
        "jobs": _jobs(trend.series),
        "runs": [
            {key: value for key, value in run.items() if key not in NOT_SHOWN} | {"link": names.report(run["run"])}
            for run in runs
        ],
    }
    return Page("index", "Regressions and runs", data)


def _regressions(moves: list[tuple[Regression, str]], links: Links) -> list[Record]:
    """The newest day first, and within a day the largest. Metrics that moved at the same run share an entry."""
    holders = {(one.key, point.run): one for one in reversed(links.histories) for point in one.points}
    entries: dict[tuple[str, str], Record] = {}
    for move, state in sorted(moves, key=lambda pair: not holders[pair[0].series, pair[0].run].is_asked_for):
        if entry := entries.get((move.run, state)):
            entry["remarks"].append(f"Also {changes.change_text(move)}.")
        else:
            entries[move.run, state] = _entry(move, state, holders[move.series, move.run], links)
    return sorted(entries.values(), key=lambda one: (one["day"], abs(one["change_pct"] or 0)), reverse=True)


def _entry(move: Regression, state: str, series: Series, links: Links) -> Record:
    later = [point for point in series.points if point.time >= move.time]
    return {
        "state": state,
        "job": _job_title(series),
        "hardware": series.key.hardware,
        "run": move.run,
        "day": f"{move.time:%Y-%m-%d}",
        "labels": move.labels,
        "change_pct": move.change_pct,
        "size": f"{move.metric} {quantity(move.before, move.unit)} → {quantity(move.after, move.unit)}",
        "causes": _causes(move),
        "remarks": changes.remarks(move),
        "warnings": move.warnings,
        "mended_run": move.mended_run,
        "later_runs": len(later) - 1,
        "report": names.report(move.run),
        "history": names.history(series),
        "diff": links.diff_of(move),
    }


def _causes(move: Regression) -> list[tuple[str, str]]:
    """The largest that made it worse, each as its change and its name. None if all kernels slowed alike."""
    if move.uniform_pct is not None:
        return []
    worse = [cause for cause in move.causes if cause.change_ns > 0 and not cause.is_noise and not cause.is_hidden]
    return [
        (_cause_size(cause), changes.name_with_id(cause))
        for cause in worse[:CAUSES_SHOWN]
        if cause.change_ns >= worse[0].change_ns / 4
    ]


def _cause_size(cause: Cause) -> str:
    """A part of the step, such as idle time, needs no word on how it changed."""
    return duration(cause.change_ns, True) + ("" if cause.kind == "time" else f", {cause.change}")


def _jobs(histories: Sequence[Series]) -> list[Record]:
    """A row for each series of a main metric. A series of another metric of the same runs is a link in that row."""
    rows: list[Record] = []
    row_of_run: dict[str, Record] = {}
    for series in sorted(histories, key=lambda series: not series.is_asked_for):
        link = names.history(series) if len(series.points) > 1 else None
        last_run = series.points[-1].run
        if not series.is_asked_for and last_run in row_of_run:
            row_of_run[last_run]["others"] += [(series.key.metric, link)] if link else []
            continue
        row: Record = {
            "job": _job_title(series),
            "link": link,
            "text": changes.series_text(series),
            "runs": [point.run for point in series.points],
            "is_judged": len(series.points) >= changes.SHORTEST_SERIES and not changes.is_too_noisy(series),
            "blind_spots": changes.blind_spots(series),
            "others": [],
        }
        rows.append(row)
        row_of_run |= dict.fromkeys(row["runs"], row)
    return rows


def _job_title(series: Series) -> str:
    by = {key: value for key, value in series.key.by if key != "job"}
    return " · ".join(filter(None, (series.key.job, label_text(by)))) or changes.series_title(series.key)
