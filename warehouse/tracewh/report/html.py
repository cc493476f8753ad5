"""Offline HTML pages. Python gathers the figures, and `page/` draws them in the browser."""

from __future__ import annotations

import html
import importlib.util
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tracewh.catalog.storage_sql import literal
from tracewh.compare import launches
from tracewh.compare.budgets import is_more_better
from tracewh.compare.results import Cause, ChangePoint, Diff, Series, Trend
from tracewh.demangling import demangled
from tracewh.derive.classes import KernelRules
from tracewh.errors import TracewhError
from tracewh.report import changes
from tracewh.report.cells import to_json
from tracewh.report.facts import Record
from tracewh.report.labels import labels_of
from tracewh.report.text import inert, label_text

PAGE = Path(__file__).with_name("page")
PLOTLY = "vendor/plotly.min.js"
SCRIPTS = {
    "run": (PLOTLY, "common.js", "timeline.js", "hardware.js", "counters.js", "kernels.js", "memory.js", "run.js"),
    "diff": (PLOTLY, "common.js", "memory.js", "diff.js"),
    "trend": (PLOTLY, "common.js", "trend.js"),
    "versions": (PLOTLY, "common.js", "versions.js"),
    "index": ("common.js", "address.js", "index.js"),
    "team": ("common.js", "address.js", "team.js"),
}
MOST_ROWS = 1000
NAMES = ("name", "full_name", "next_name", "renamed_from")
LABEL_WIDTHS = (140, 72)
"""For a wide window and a narrow one."""


@dataclass(frozen=True)
class Page:
    kind: str
    title: str
    data: Record

    def alone(self) -> str:
        """As one file."""
        scripts = "".join(f"<script>{asset(name)}</script>\n" for name in SCRIPTS[self.kind])
        return self._filled(f"<style>{asset('style.css')}</style>", scripts, "'unsafe-inline'")

    def sharing(self, assets: str) -> str:
        """With its scripts and styles in that folder."""
        scripts = "".join(f'<script src="{assets}/{name}"></script>\n' for name in SCRIPTS[self.kind])
        return self._filled(f'<link rel="stylesheet" href="{assets}/style.css">', scripts, "'self' file:")

    def _filled(self, style: str, scripts: str, sources: str) -> str:
        pieces = {
            "title": html.escape(inert(self.title)),
            "style": style,
            # With no < in it, the data can close no tag.
            "data": to_json(self.data | {"title": self.title}, compact=True).replace("<", "\\u003c"),
            "scripts": scripts,
            "sources": sources,
        }
        return re.sub(r"\{\{(\w+)\}\}", lambda match: pieces[match[1]], asset("page.html"))


def diff_page(diff: Diff, links: Iterable[tuple[str, str]] = ()) -> Page:
    runs, level, found = (
        f"{literal(diff.before_run)}, {literal(diff.after_run)}",
        changes.cause_level(diff),
        diff.to_dict(),
    )
    macros = {
        "causes": changes.macro_behind(diff, level),
        **{n: f"diff_{n}" for n in ("classes", "operators", "shapes", "idle")},
    }
    found["causes"] = _with_readable_names(diff.causes)
    parts = {
        name: part(found.pop(name), f"FROM {macro}({runs}) WHERE change_ns <> 0") for name, macro in macros.items()
    }
    by_batch = f"FROM {changes.BY_BATCH} WHERE run IN ({runs})"
    if diff.is_at_equal_batches:
        parts = {name: one | {"sql": by_batch} for name, one in parts.items()}
    parts["memory"] = part(found.pop("memory"), f"FROM diff_memory({runs}) WHERE change_bytes <> 0")
    parts["counters"] = part(found.pop("counters"), f"FROM diff_counters({runs}) WHERE has_moved")
    if diff.metric == launches.METRIC:
        parts["causes"]["sql"] = f"FROM diff_launches({runs})"
    parts["metrics"] = part(found.pop("metrics"), f"FROM diff_metrics({runs})")
    for phase, change in zip(found["phases"], diff.phases):
        phase["causes"] = part(
            _with_readable_names(change.causes),
            by_batch
            if change.is_at_equal_batches
            else f"FROM diff_phase({runs}, {literal(phase['phase'])}) WHERE change_ns <> 0",
        )
    names = [changes.name_with_id(cause) for cause in diff.causes[:12]]
    data = {
        "diff": found,
        "headline": changes.diff_headline(diff) if diff.metric else "Nothing to compare",
        "pairings": changes.pairings(diff),
        "level": level,
        "parts": parts,
        "labels": [[labels_of(names, width)[name] for name in names] for width in LABEL_WIDTHS],
        "links": list(links),
    }
    return Page("diff", f"{diff.before_run} → {diff.after_run}", data)


def _with_readable_names(causes: Iterable[Cause]) -> list[Record]:
    """The full name is given only where the readable one stands in for it. The class serves a table's filter."""
    rules = KernelRules.load()
    return [
        cause.to_dict()
        | {"name": changes.readable_name(cause), "full_name": cause.name if cause.label else None}
        | {"class": rules.classify(cause.name) if cause.id else None}
        for cause in causes
    ]


def trend_page(trend: Trend) -> Page:
    shown, remark = changes.worth_showing(trend)
    return series_page("History", shown, trend, f"{'Not shown: ' if shown and remark else ''}{remark}")


def series_page(
    title: str,
    shown: Iterable[Series],
    trend: Trend,
    remark: str = "",
    link_of: Callable[[ChangePoint], str | None] | None = None,
    links: Mapping[str, object] | None = None,
) -> Page:
    def described(series: Series, change: ChangePoint) -> Record:
        text = changes.recent_text(series) if change is series.recent else changes.change_point_text(change)
        extras: Record = {"text": text, "is_recent": change is series.recent, "link": link_of and link_of(change)}
        extras["remarks"] = changes.remarks(change)
        return change.to_dict() | extras | {"causes": part(change.to_dict()["causes"], "", 30)}

    histories = [
        series.to_dict()
        | {
            "title": changes.series_title(series.key),
            "text": changes.series_text(series),
            "sql": _series_sql(series, trend),
            "is_more_better": is_more_better(series.key.metric, series.key.unit),
            "changes": [described(series, change) for change in filter(None, (*series.changes, series.recent))],
        }
        for series in shown
    ]
    selection = [label_text(trend.where), f"since {trend.since:%Y-%m-%d}" if trend.since else ""]
    data = {"series": histories, "remark": remark, "selection": ", ".join(filter(None, selection))}
    return Page("trend", title, data | dict(links or {}))


def part(rows: list[Record], sql: str, most: int = MOST_ROWS) -> Record:
    shown = [{key: demangled(v) if key in NAMES and v else v for key, v in row.items()} for row in rows[:most]]
    return {"rows": shown, "count": len(rows), "sql": sql}


def asset(name: str) -> str:
    file = PAGE / name
    if name == PLOTLY and not file.exists():  # the package was not built, as in a bare checkout
        package = importlib.util.find_spec("plotly")
        if not package or not package.origin:
            raise TracewhError(
                "this tracewh was not built with its charts' script: install it again, or install plotly"
            )
        file = Path(package.origin).parent / "package_data" / file.name
    return file.read_text(encoding="utf-8")


def _series_sql(series: Series, trend: Trend) -> str:
    shared = {name: getattr(series.key, name) for name in ("metric", "hardware", "ranks", "basis")}
    shared |= {f"labels[{literal(name)}]": value for name, value in (*series.key.by, *trend.where.items())}
    tests = [f"{name} IS NULL" if v is None else f"{name} = {literal(str(v))}" for name, v in shared.items()]
    tests += [f"time >= '{trend.since}'"] if trend.since else []
    if series.is_at_equal_batches:
        return f"FROM batch_summary\nWHERE run IN (SELECT run FROM run_metrics WHERE {' AND '.join(tests)})"
    return f"SELECT run, time, value, labels\nFROM run_metrics\nWHERE {' AND '.join(tests)}\nORDER BY time"
