"""Write a site. Reports and diffs are slow to make, so each is made only if what it shows has changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tracewh.compare.results import ChangePoint, Diff, Series, Trend
from tracewh.names import short_digest
from tracewh.report import changes, html, run_page
from tracewh.report.facts import Record
from tracewh.report.html import Page
from tracewh.report.site import names
from tracewh.report.site.contents import Contents
from tracewh.report.site.folder import Folder
from tracewh.report.site.front import front_page
from tracewh.report.site.links import Links
from tracewh.report.site.team import team_page
from tracewh.store.connection import Connection

RUNS_AT_ONCE, EVENTS_AT_ONCE = 100, 500_000
THREADS = 2
CODE = ("report/**/*.py", "report/parts/*.sql", "report/page/*.html", "compare/*.py")
"""If one of these files changes, all pages are made again."""
Reader = Callable[[Callable[[Connection], None], Sequence[str]], None]
"""It calls a function with a connection that sees only these runs."""


@dataclass
class Written:
    index: Path
    pages: int
    """Reports and diffs."""
    kept: int
    """Those that were up to date."""


class Site:
    def __init__(self, path: Path, read: Reader, diff: Callable[[str, str], Diff]) -> None:
        self._index, self._folder, self._read, self._diff = path / names.INDEX, Folder(path), read, diff

    def write(self, contents: Contents, trend: Trend, fingerprint: str, origin: str) -> Written:
        """`fingerprint` stands for the warehouse's views, and `origin` says when and from what it is written."""
        version = _code_version() + fingerprint
        digests = {run["run"]: short_digest(repr((version, run))) for run in contents.runs}
        links = Links(digests, trend)
        try:
            self._write_assets()
            written = self._write_reports_and_diffs(contents.runs, digests, links)
            for series in links.histories:
                self._put_page(names.history(series), _history_page(series, trend, links))
            self._folder.put(names.TEAM, team_page(contents, origin).sharing(names.ASSETS))
            self._folder.put(names.INDEX, front_page(contents.runs, trend, links, origin).sharing(names.ASSETS))
            self._folder.remove_stale_pages()
        finally:
            self._folder.write_note()
        return Written(self._index, written, len(contents.runs) + len(links.diffs) - written)

    def _write_assets(self) -> None:
        for name in {"style.css", *(name for scripts in html.SCRIPTS.values() for name in scripts)}:
            self._folder.put(f"{names.ASSETS}/{name}", html.asset(name))

    def _write_reports_and_diffs(self, runs: list[Record], digests: dict[str, str], links: Links) -> int:
        """Returns how many were due."""

        def report_key(run: str) -> str:
            return short_digest(repr((digests[run], links.atop_report(run))))

        def diff_key(pair: tuple[str, str]) -> str:
            return short_digest(repr((digests[pair[0]], digests[pair[1]], links.atop_diff(pair))))

        def write_reports(portion: list[str]) -> None:
            def work(connection: Connection) -> None:
                run_page.prepare(connection, for_many=len(portion) > 1)
                for run in portion:
                    page = run_page.run_page(connection, run, None, links.atop_report(run))
                    self._put_page(names.report(run), page, report_key(run))

            self._read(work, portion)

        def write_diff(pair: tuple[str, str]) -> None:
            self._put_page(names.diff(*pair), html.diff_page(self._diff(*pair), links.atop_diff(pair)), diff_key(pair))

        keep = self._folder.keep_if_current
        reports = [run for run in runs if not keep(names.report(run["run"]), report_key(run["run"]))]
        diffs = [pair for pair in sorted(links.diffs) if not keep(names.diff(*pair), diff_key(pair))]
        with ThreadPoolExecutor(THREADS) as threads:
            try:
                list(threads.map(write_reports, _portions(reports)))
                list(threads.map(write_diff, diffs))
            finally:
                threads.shutdown(cancel_futures=True)
        return len(reports) + len(diffs)

    def _put_page(self, name: str, page: Page, key: str = "") -> None:
        self._folder.put_page(name, page.sharing(f"../{names.ASSETS}"), key)


def _history_page(series: Series, trend: Trend, links: Links) -> Page:
    def link_of(change: ChangePoint) -> str | None:
        target = links.diff_of(change)
        return target and f"../{target}"

    reports = {point.run: f"../{names.report(point.run)}" for point in series.points}
    linked = {"links": links.atop_history(), "reports": reports}
    return html.series_page(changes.series_title(series.key), [series], trend, "", link_of, linked)


def _code_version() -> str:
    package = html.PAGE.parents[1]
    files = sorted(file for pattern in CODE for file in package.glob(pattern))
    return short_digest("".join(file.read_text(encoding="utf-8") for file in files))


def _portions(runs: list[Record]) -> list[list[str]]:
    portions: list[list[str]] = []
    events, most = 0, min(RUNS_AT_ONCE, -(-len(runs) // THREADS))
    for run in runs:
        if not portions or len(portions[-1]) >= most or events + run["events"] > EVENTS_AT_ONCE:
            portions.append([])
            events = 0
        portions[-1].append(run["run"])
        events += run["events"]
    return portions
