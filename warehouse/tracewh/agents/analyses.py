"""The tools other than `sql`, over the Python API. Each returns the text of its answer."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import tracewh
from tracewh import opening
from tracewh.agents import answers, folders, library
from tracewh.catalog import Catalog
from tracewh.catalog.querying import materialise
from tracewh.catalog.storage_sql import has_labels
from tracewh.errors import TracewhError
from tracewh.names import nearest
from tracewh.report import changes, facts, predictions, regressions, summary
from tracewh.report.screen import Block, Text
from tracewh.sessions.kept import KeptSession, version_of
from tracewh.store import layout
from tracewh.store.connection import Connection
from tracewh.store.interface import Store
from tracewh.store.locating import store_at
from tracewh.user_sql.failures import plain_errors
from tracewh.warehouse import Warehouse

T = TypeVar("T")
MOST_RUNS_IN_MEMORY = 2_000
ANSWERS_KEPT = 64
OF_STORED = ("run_profiles", "caveats", "phase_limits", "batch_summary", "_run_efficiency", "_fullest_memory")
"""Views over summaries that `summary` reads, and that take long to plan."""
NEED_EVENTS = """SELECT count(*) > 0 FROM _manifest
    WHERE run = $1::VARCHAR AND (contains(tables, ' kernel_metrics ') OR format = 'torch_memory_snapshot'
      OR run NOT IN (SELECT run FROM kernel_summary WHERE run = $1::VARCHAR))"""
RUNS = """WITH files AS (
      SELECT run, string_agg(DISTINCT format, '+' ORDER BY format) AS formats, string_agg(source, ' ') AS sources
      FROM traces GROUP BY run
    )
    SELECT run, nullif(job, run) AS job,
      strftime(p.time, '%Y-%m-%d %H:%M') || if(time_source = 'file', ' (file)', '') AS time,
      formats, p.traces, p.hardware, p.ranks, main_metric, value, nullif(p.labels, MAP {{}}) AS labels
    FROM (FROM run_profiles WHERE {labels}) p
    JOIN run_jobs USING (run)
    JOIN files USING (run)
    LEFT JOIN (SELECT run, value FROM run_metrics WHERE is_main) USING (run)
    WHERE coalesce(run_jobs.job = $2::VARCHAR, $2::VARCHAR IS NULL)
      AND list_bool_and(list_transform(string_split(lower($1::VARCHAR), ' '),
        lambda word: contains(lower(concat_ws(' ', run, p.hardware, formats, sources)), word)))
    ORDER BY p.time DESC, run"""


class Analyses:
    def __init__(self, location: str, profile_folders: Sequence[Path]) -> None:
        self._location, self._folders = location, profile_folders
        self._kept, self._scratch = KeptSession(), ExitStack()
        self._ingested: tuple[object, Warehouse, list[str]] | None = None
        self._answers: dict[str, str] = {}
        self._opened: tuple[Store, Catalog] | None = None
        """For the question at hand, if there is a warehouse yet."""

    def answer(self, tool: str, arguments: dict[str, Any]) -> str:
        """A question is answered once for each state of the warehouse and of the profiles that it names."""
        store = store_at(self._location, read_only=True)
        with plain_errors(store):
            self._opened = opening.for_reading(store) if layout.exists(store) else None
            version = self._opened and version_of(*self._opened)
            names = [name for key in ("run", "before", "after", "baseline") if (name := arguments.get(key))]
            stamps = [folders.stamp(path) for path in self._paths(names) if path]
            key = repr((tool, arguments, version, stamps, [folders.candidates(name, self._folders) for name in names]))
            if key not in self._answers or arguments.get("since"):  # which may count from now
                self._answers[key] = getattr(self, tool)(**arguments)
                self._answers = dict(list(self._answers.items())[-ANSWERS_KEPT:])
            return self._answers[key]

    def runs(self, search: str, where: dict[str, str], offset: int) -> str:
        query = RUNS.format(labels=has_labels({key: value for key, value in where.items() if key != "job"}))
        more = "Narrow it with `search` or `where`, or give `offset`."
        return self._table(f"{query} OFFSET {offset}", [search, where.get("job")], more)

    def jobs(self) -> str:
        query = "SELECT * EXCLUDE (first_run, is_labelled) FROM jobs ORDER BY last_time DESC, job"
        return self._table(query, [], "Query the view `jobs` with `sql`.")

    def summary(self, run: str) -> str:
        def blocks(warehouse: Warehouse, name: str) -> Iterable[Block]:
            found = self._stored_summary(name) if warehouse.location == self._location else None
            return summary.blocks(found or warehouse.summary(name))

        return self._page_about([run], blocks)

    def whatif(self, run: str, **wishes: Any) -> str:
        return self._page_about([run], lambda held, name: predictions.whatif_blocks(held.whatif(name, **wishes)))

    def diff(self, before: str, after: str, pairs: dict[str, str] | None) -> str:
        return self._page_about([before, after], lambda held, *runs: changes.diff_blocks(held.diff(*runs, pairs=pairs)))

    def check(self, run: str, baseline: str | None, **options: Any) -> str:
        def blocks(warehouse: Warehouse, *names: str) -> Iterable[Block]:
            return changes.check_blocks(warehouse.check(names[-1], baseline=names[0] if baseline else None, **options))

        if not baseline and (path := self._paths([run])[0]):
            raise TracewhError(f"a file has no history. Give another file as `baseline`, or {self._to_ingest(path)}")
        return self._page_about([baseline, run] if baseline else [run], blocks)

    def trend(self, **options: Any) -> str:
        return _page(lambda: list(changes.trend_blocks(self._warehouse().trend(**options), 100)))

    def regressions(self, **options: Any) -> str:
        found = self._warehouse().regressions(**options)
        return _page(lambda: list(regressions.regression_blocks(found, changes.unjudged_text(found.trend))))

    def views(self, search: str) -> str:
        return library.listing(self._warehouse().views(search or None), search)

    def describe(self, views: Sequence[str]) -> str:
        return library.descriptions([self._warehouse().view(name) for name in views])

    def _page_about(self, given: Sequence[str], blocks: Callable[..., Iterable[Block]]) -> str:
        """`blocks` gets the warehouse that holds these runs or files, and their names there."""
        paths, remarks = self._paths(given), []
        warehouse, names = self._located(given, [path for path in paths if path])
        for name, path in zip(names, paths):
            if path:
                remarks.append(f"{name} is the profile {path}.")
            elif others := folders.candidates(name, self._folders):
                remarks.append(f"warning: {name} is the stored run. For the profile as it is now, name {others[0]}.")
        return _page(lambda: list(blocks(warehouse, *names)), remarks, is_of_files=any(paths))

    def _to_ingest(self, path: object) -> str:
        command = shlex.join(["tracewh", "ingest", str(path), "-w", self._location, "--run", "NAME"])
        return f"first run `{command}` in a shell, with a new NAME for each capture."

    def _warehouse(self) -> Warehouse:
        return Warehouse(self._location, read_only=True)

    def _stored(self, work: Callable[[Connection], T]) -> T:
        if not self._opened:
            raise TracewhError(f"there is no warehouse at {self._location} yet: {self._to_ingest('FILE')}")
        with self._kept.connection(*self._opened) as connection:
            return work(connection)

    def _table(self, query: str, params: Sequence[Any], more: str) -> str:
        def work(connection: Connection) -> str:
            materialise(connection, "run_profiles", "run_jobs")
            result = connection.execute(query, params)
            return answers.table([column[0] for column in result.description], iter(result.fetchone, None), 200, more)

        return self._stored(work)

    def _stored_summary(self, run: str) -> facts.Record | None:
        """None for a run whose summary has parts that are read from its events."""

        def work(connection: Connection) -> facts.Record | None:
            if connection.execute(NEED_EVENTS, [run]).fetchall()[0][0] or not _is_small(connection):
                return None
            needed = self._opened[1].under(facts.OF_SUMMARY) if self._opened else []
            materialise(connection, *(relation.name for relation in needed if relation.is_batched), *OF_STORED)
            return facts.summary(connection, run)

        return self._stored(work)

    def _run_names(self) -> set[str]:
        if not self._opened:
            return set()
        rows = self._stored(lambda connection: connection.execute("SELECT DISTINCT run FROM _manifest").fetchall())
        return {run for (run,) in rows}

    def _paths(self, names: Sequence[str]) -> list[Path | None]:
        """None for a run of the warehouse, which comes before a file of that name."""
        runs = self._run_names() if names else set()
        paths = [None if name in runs else folders.located(name, self._folders) for name in names]
        if unknown := next((name for name, path in zip(names, paths) if not path and name not in runs), None):
            raise TracewhError(
                f"there is no run {unknown}{nearest(unknown, runs)}\n"
                f"The tool `runs` lists and searches the runs of {self._location}. {folders.advice(self._folders)}"
            )
        return paths

    def _located(self, names: Sequence[str], paths: Sequence[Path]) -> tuple[Warehouse, list[str]]:
        """Runs in the warehouse, or files in a temporary one, which is kept until other files are asked for."""
        if not paths:
            return self._warehouse(), list(names)
        if len(paths) < len(names):
            advice = self._to_ingest(paths[0])
            raise TracewhError(f"name two runs or two files. To compare a file with a run, {advice}")
        stamps = [folders.stamp(path) for path in paths]
        if not self._ingested or self._ingested[0] != stamps:
            self._ingested = None
            self._scratch.close()
            scratch = self._scratch.enter_context(tracewh.temporary())
            self._ingested = stamps, scratch, [_only_run(scratch, path) for path in paths]
        return self._ingested[1:]


def _is_small(connection: Connection) -> bool:
    return bool(connection.execute("SELECT count(*) FROM _manifest").fetchall()[0][0] <= MOST_RUNS_IN_MEMORY)


def _page(blocks: Callable[[], list[Block]], remarks: Sequence[str] = (), is_of_files: bool = False) -> str:
    with answers.logged_warnings() as warnings:
        found = blocks()
    texts = [*remarks, *(f"warning: {text}" for text in dict.fromkeys(warnings))]
    return answers.page([*found[:1], *map(Text, texts), *found[1:]], is_of_files)


def _only_run(scratch: Warehouse, path: Path) -> str:
    before, report = scratch.run_names(), scratch.ingest(path)
    if report.refused:
        raise TracewhError("\n".join(f"{one.source} could not be read: {one.reason}" for one in report.refused))
    new = sorted(scratch.run_names() - before)
    if not new and before:
        raise TracewhError(f"{path} is the same profile as the other file, or a rank of its run: name two captures")
    if len(new) != 1:
        raise TracewhError(f"{path} holds {len(new)} runs: name one profile, or the folder of one run's ranks")
    return new[0]
