"""The public Python API. Every command is a thin layer over a method here."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb
from msgspec.structs import asdict

from tracewh import opening
from tracewh.catalog import Catalog, Relation, search
from tracewh.catalog.querying import records
from tracewh.compare import OF_HISTORY
from tracewh.derive.options import DeriveOptions
from tracewh.errors import QueryError, TracewhError, UsageError
from tracewh.names import nearest
from tracewh.report.output import checked_output, drafted
from tracewh.sessions import reading, shell_views
from tracewh.sessions.bucket_shell import mirror
from tracewh.sessions.reading import Scope
from tracewh.store import connection as db
from tracewh.store import layout
from tracewh.store.entries import checked_labels
from tracewh.store.in_bucket import BucketStore
from tracewh.store.interface import Store
from tracewh.store.locating import store_at
from tracewh.store.on_disk import DiskStore
from tracewh.times import optional_time
from tracewh.user_sql import saving
from tracewh.user_sql.dialects import translate
from tracewh.user_sql.failures import plain_errors
from tracewh.user_sql.scope import scope_of

if TYPE_CHECKING:
    from tracewh.compare.results import Check, Diff, Regression, Regressions, Trend, Versions
    from tracewh.ingest.pipeline import Progress
    from tracewh.ingest.report import IngestReport
    from tracewh.replay.results import WhatIf
    from tracewh.replay.wishes import Factors
    from tracewh.report.export import Exported
    from tracewh.report.html import Page
    from tracewh.report.site.writing import Written
    from tracewh.upkeep.copy_report import Copied
    from tracewh.upkeep.refresh import Refreshed
    from tracewh.upkeep.retention import Freed
    from tracewh.upkeep.verify import Verified

T = TypeVar("T")
StrPath = str | os.PathLike[str]
Notify = Callable[[str], None]
Parameters = Sequence[Any] | Mapping[str, Any] | None

OF_CAUSES = (
    "_parts",
    "_batch_parts",
    "phase_summary",
    "_replayed_kernels",
    "_uncaptured_work",
    "run_versions",
)
OF_KERNELS = ("kernel_history", "_kernel_labels", "kernel_id", "diff_counters")
OF_PAIR = (*OF_HISTORY, *OF_CAUSES, *OF_KERNELS, "diff_shapes", "diff_idle", "step_summary", "_mixed_captures")
"""None of these is a table of events. Only where two peaks of memory differ does `diff` read events too."""


class Warehouse:
    """A folder of traces, or a prefix in a bucket. It holds nothing open, so it needs no closing."""

    def __init__(self, directory: StrPath | None = None, *, read_only: bool = False) -> None:
        self._store = store_at(directory, read_only)
        if layout.exists(self._store):
            layout.format_of(self._store)

    @property
    def path(self) -> Path:
        """For a bucket, its folder in the cache."""
        return self._store.root

    @property
    def location(self) -> str:
        """Its path or URL."""
        return self._store.location

    def ingest(
        self,
        *paths: StrPath | Iterable[StrPath],
        run: str | None = None,
        labels: Mapping[str, object] | None = None,
        time: datetime | str | None = None,
        step_pattern: str | None = None,
        steps: str | None = None,
        jobs: int | None = None,
        replace: bool = False,
        strict: bool = False,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> IngestReport:
        """Add files, folders and archives. A bad file raises nothing: it is in the report's `refused`."""
        from tracewh.ingest import pipeline
        from tracewh.ingest.crew import local_crew
        from tracewh.ingest.options import Options

        options = Options.checked(DeriveOptions.checked(step_pattern, steps), run, labels, time, replace, strict)
        if jobs is not None and jobs < 1:
            raise UsageError("jobs must be at least 1, as it is the number of processes to use")
        flat = [p for given in paths for p in ([given] if isinstance(given, str | os.PathLike) else given)]
        crew = local_crew(jobs)
        if scheduler is not None:
            from tracewh.cluster.ingest import cluster_crew

            crew = cluster_crew(scheduler, is_shared=isinstance(self._store, DiskStore))
        with self._errors():
            layout.create(self._store)
        with self._writing() as catalog:
            return pipeline.ingest(self._store, catalog, flat, options, crew, progress)

    def sql(self, query: str, params: Parameters = None, *, dialect: str | None = None) -> duckdb.DuckDBPyRelation:
        """A read-only query as a DuckDB relation: call `.fetchall()`, `.to_arrow_table()`, `.df()` or `.pl()`.

        Like a view, the relation reads the warehouse as it is when its rows are fetched.
        """
        with self._errors(query):
            query = translate(query, dialect)
            store, catalog = opening.for_reading(self._store)
            scope = scope_of(query, params, catalog)
            if not _reads_regressions(scope) and shell_views.can_show(store, catalog, scope):
                return reading.relation(db.connect(store, catalog), query, params)
        return db.plain().from_arrow(self.fetch(query, lambda result: result.to_arrow_table(), params))

    def fetch(
        self,
        query: str,
        consume: Callable[[duckdb.DuckDBPyRelation], T],
        params: Parameters = None,
        *,
        runs: Sequence[str] | str | None = None,
        where: Mapping[str, object] | None = None,
        dialect: str | None = None,
        scheduler: str | None = None,
        notify: Notify | None = None,
    ) -> T:
        """Like `consume(sql(query))`, but held to one state of the warehouse while others write to it.

        The query sees only the `runs` that are named, and of those, only the ones that have the labels `where`.
        With a `scheduler`, a query that is separable by run is spread over its workers. If it is not,
        it runs here and `notify` is told why. If memory runs out, `consume` is called again, with more.
        """
        query, chosen = translate(query, dialect), self._runs_with(where, runs)

        def work(connection: db.Connection) -> T:
            if _reads_regressions(scope):
                from tracewh.compare import regressions_view

                regressions_view.give(connection, regressions_view.content(store, catalog, checked_labels(where or {})))
            if scheduler is None:
                return consume(reading.relation(connection, query, params))
            from tracewh.cluster.query import spread

            return consume(spread(store, catalog, connection, query, params, scheduler, notify))

        with self._errors(query):
            store, catalog = opening.for_reading(self._store)
            scope = scope_of(query, params, catalog)
            if chosen is not None:
                scope = Scope(chosen, scope.relations, is_by_labels=runs is None)
            return reading.frugally(store, catalog, scope, work)

    def save(self, query: str, path: StrPath, params: Parameters = None, **options: Any) -> None:
        """Write a query's result as .parquet, .csv, .json or .md. The options are those of `fetch`."""
        format = saving.format_of(Path(path))
        with self._output(path) as draft:
            self.fetch(query, lambda result: saving.save(result, draft, format), params, **options)

    def read(self, work: Callable[[duckdb.DuckDBPyConnection], T], runs: Sequence[str] | None = None) -> T:
        """Call `work` with a connection that sees one state of the warehouse, and only `runs` if given.

        If a trace is replaced or removed meanwhile, `work` is called again.
        """
        with self._errors():
            return reading.repeated(*opening.for_reading(self._store), Scope(runs, may_be_pruned=True), work)

    def runs(self, *, where: Mapping[str, object] | None = None) -> list[dict[str, Any]]:
        """The runs that have these labels, oldest first. The key `job` also matches a job that was inferred."""
        from tracewh.compare import selection

        labels = checked_labels(where or {})
        return self._read(lambda c: selection.listed_runs(c, labels), Scope(None, selection.RELATIONS))

    def show(
        self,
        view: str,
        *,
        runs: Sequence[str] | str | None = None,
        where: Mapping[str, object] | None = None,
        limit: int | None = None,
    ) -> list[dict[str, Any]]:
        """The rows of a table or view, in the order that reads best. `runs` and `where` are as in `fetch`."""
        from tracewh.report.rows import Rows
        from tracewh.report.views import select_all

        return self.fetch(select_all(self.view(view), limit), lambda r: Rows.of(r).dicts(), runs=runs, where=where)

    def summary(self, run: str) -> dict[str, Any]:
        """A run's typical step, findings, top kernels and caveats."""
        from tracewh.report import facts
        from tracewh.report.displayable import DisplayableSummary

        scope = Scope([run], facts.OF_SUMMARY, may_be_pruned=True)
        return DisplayableSummary(self._read(lambda connection: facts.summary(connection, run), scope))

    def report(self, run: str, path: StrPath) -> None:
        """Write a run's report as one HTML file."""
        from tracewh.replay.whatif import whatif
        from tracewh.report.run_page import prepare, run_page

        def page(connection: db.Connection) -> Page:
            prepare(connection)
            return run_page(connection, run, whatif(connection, run, [[]]))

        self._write_page(path, self._read(page, Scope([run], may_be_pruned=True)))

    def site(
        self, folder: StrPath, *, where: Mapping[str, object] | None = None, by: str | Sequence[str] = ()
    ) -> Written:
        """Write linked static pages of the regressions, jobs and runs. Only those that changed are written again."""
        from tracewh.report.site.contents import RELATIONS, read_contents
        from tracewh.report.site.origin import origin_text
        from tracewh.report.site.writing import Site

        def read(work: Callable[[db.Connection], None], runs: Sequence[str]) -> None:
            self._read(work, Scope(runs, may_be_pruned=True))

        with self._errors():
            pages = Site(checked_output(Path(folder), self.path), read, self.diff)
            labels = checked_labels(where or {})
            trend = self.trend(where=where, by=by)
            contents = self._read(lambda c: read_contents(c, labels), Scope(None, (*OF_HISTORY, *RELATIONS)))
            origin = origin_text(self.location, labels, contents.runs)
            return pages.write(contents, trend, layout.load_catalog(self._store).fingerprint, origin)

    def export(self, run: str, path: StrPath, *, step: int | None = None, rank: int | None = None) -> Exported:
        """Write a run's timeline as Chrome trace JSON, or to a .folded file its stacks; gzipped if it ends in .gz."""
        from tracewh.report.export import export, export_stacks

        name = Path(path).name.lower()
        packed, write = name.endswith(".gz"), export_stacks if name.removesuffix(".gz").endswith(".folded") else export
        with self._output(path) as draft:
            return self._read(lambda connection: write(connection, run, step, rank, draft, packed), Scope([run]))

    def whatif(
        self,
        run: str,
        *,
        kernels: Factors = (),
        classes: Factors = (),
        ranges: Factors = (),
        host: float | None = None,
        no_sync: Iterable[str] | str = (),
        graphs: bool = False,
        fix_rank: Iterable[int] | int | None = None,
        fix: Iterable[str] | str = (),
        gpu: Iterable[str] | str = (),
        dtype: str | None = None,
        ranks: Iterable[int] | int = (),
    ) -> WhatIf:
        """Replay a run with changes, such as `kernels={"gemm": 0.5}`. Without any, plan the best ones."""
        from tracewh.compare.predicting import predict
        from tracewh.replay.wishes import wishes
        from tracewh.report.displayable import DisplayableWhatIf

        wanted = wishes(kernels, classes, ranges, host, no_sync, graphs, fix_rank, fix)
        return DisplayableWhatIf(**asdict(predict(self._read, run, wanted, gpu, dtype, ranks)))

    def diff(
        self, before: str, after: str, *, pairs: Mapping[str, str] | None = None, output: StrPath | None = None
    ) -> Diff:
        """The change per step from one run to another, and its causes. `output` names an HTML page to write.

        Replayed kernels are compared by the call. `pairs` says which old kernel became which new one.
        """
        from tracewh.compare.diff import diff
        from tracewh.report.displayable import DisplayableDiff
        from tracewh.report.html import diff_page

        result = self._read(lambda connection: diff(connection, before, after, pairs), Scope([before, after], OF_PAIR))
        if output:
            self._write_page(output, diff_page(result))
        return DisplayableDiff(**asdict(result))

    def versions(
        self,
        runs: Sequence[str] | str | None = None,
        *,
        where: Mapping[str, object] | None = None,
        kernel: str | None = None,
        order: str = "name",
        output: StrPath | None = None,
    ) -> Versions:
        """Runs of replayed kernels side by side, as versions of one kernel. Without `runs`, all such runs.

        Only kernels with `kernel` in their name count. The `order` is name, time or given.
        """
        from tracewh.compare.kernel_versions import RELATIONS, versions
        from tracewh.report.kernel_versions import versions_page

        if runs is not None:
            runs = self._runs_with(where, runs)
        elif order == "given":
            raise UsageError("--order given keeps the order in which you name the runs; name the runs, or leave it out")
        else:
            query = "SELECT DISTINCT run FROM _replayed_kernels ORDER BY run"
            runs = [run for (run,) in self.fetch(query, lambda found: found.fetchall(), where=where)]
        names = list(dict.fromkeys(runs or ()))
        result = self._read(lambda connection: versions(connection, names, kernel, order), Scope(names, RELATIONS))
        if output:
            self._write_page(output, versions_page(result))
        return result

    def trend(
        self,
        metric: str | None = None,
        *,
        where: Mapping[str, object] | None = None,
        by: str | Sequence[str] = (),
        since: datetime | str | None = None,
        threshold: float = 2.0,
        output: StrPath | None = None,
    ) -> Trend:
        """The lasting changes of at least `threshold` percent. `output` names an HTML page to write."""
        from tracewh.compare.budgets import checked_percentage
        from tracewh.compare.series import read_series
        from tracewh.compare.trend import trend
        from tracewh.report.displayable import DisplayableTrend
        from tracewh.report.html import trend_page

        selection = checked_labels(where or {}), [by] if isinstance(by, str) else by, optional_time(since)

        def find(connection: db.Connection, narrow: db.Narrow) -> Trend:
            histories = read_series(connection, metric, *selection, with_others=True)
            return trend(connection, narrow, histories, checked_percentage(threshold))

        result = DisplayableTrend(self._read_history(find).series, threshold)
        result.where, _, result.since = selection
        if output:
            self._write_page(output, trend_page(result))
        return result

    def jobs(self, *, where: Mapping[str, object] | None = None) -> list[dict[str, Any]]:
        """The rows of the view `jobs`, with the one that ran last first."""
        query, scope = "FROM jobs ORDER BY last_time DESC, job", Scope(self._runs_with(where, None), ["jobs"])
        return self._read(lambda connection: records(connection, query), scope)

    def regressions(
        self,
        metric: str | None = None,
        *,
        where: Mapping[str, object] | None = None,
        by: str | Sequence[str] = (),
        threshold: float = 2.0,
    ) -> Regressions:
        """The lasting changes for the worse that `trend` finds, each with its state: open, accepted or mended."""
        from tracewh.compare import regressions_view
        from tracewh.compare.regressions import recent_rises, regressions_in
        from tracewh.compare.results import Regressions
        from tracewh.compare.series import no_match

        trend = self.trend(metric, where=where, by=by, threshold=threshold)
        if trend.where and not trend.series:  # no regressions would be good news
            raise TracewhError(self._read(lambda c: no_match(c, trend.where), Scope(None, OF_HISTORY)))
        with self._errors():
            regressions_view.store_for_shells(*opening.for_reading(self._store))
        return Regressions(regressions_in(trend), recent_rises(trend), trend)

    def accept(self, run: str, *, undo: bool = False, **selection: Any) -> list[Regression]:
        """Mark the regression that began at this run as intended, and return it.

        It takes the options of `regressions`.
        """
        from tracewh.compare import accepting

        self._read(lambda connection: None, Scope([run], ()))
        return accepting.accept(self.trend(**selection), run, undo, self.label)

    def check(
        self,
        run: str,
        *,
        baseline: str | None = None,
        where: Mapping[str, object] | None = None,
        threshold: float = 2.0,
        metrics: Mapping[str, float | None] | Iterable[str] | str = (),
        strict: bool = False,
    ) -> Check:
        """Judge a run against the earlier runs of its series that have the labels `where`, or against one run.

        `metrics` are further budgets, each "NAME" or "NAME:PCT". With `strict`, "cannot tell" has the exit code 1.
        """
        from tracewh.compare import budgets
        from tracewh.compare.check_history import against_history
        from tracewh.compare.check_run import against_run
        from tracewh.report.displayable import DisplayableCheck

        if baseline is not None and where:
            raise UsageError("--baseline and --where are two ways to choose the baseline; give only one of them")
        limits = budgets.checked_percentage(threshold), budgets.parsed(metrics, threshold)
        if baseline is not None:
            result = self._read(lambda c: against_run(c, run, baseline, *limits), Scope([run, baseline], OF_PAIR))
        else:
            labels = checked_labels(where or {})
            result = self._read_history(lambda c, narrow: against_history(c, narrow, run, labels, *limits))
        result.is_strict = strict
        return DisplayableCheck(**asdict(result))

    def label(
        self,
        target: str,
        labels: Mapping[str, object] | None = None,
        *,
        unset: Sequence[str] = (),
        time: datetime | str | None = None,
        rename: str | None = None,
        move_to: str | None = None,
    ) -> list[str]:
        """Change a run, or the trace with that id. Only `move_to` joins a run that exists. Returns trace ids."""
        from tracewh.upkeep import edit

        wanted = edit.Edit.checked(labels or {}, unset, time, rename, move_to)
        with self._writing() as catalog:
            return edit.label(self._store, catalog, target, wanted)

    def remove(
        self,
        *targets: str,
        before: datetime | str | None = None,
        where: Mapping[str, object] | None = None,
        dry_run: bool = False,
    ) -> Freed:
        """Delete runs, or the traces with these ids; or else the runs from before a time that have these labels."""
        from tracewh.upkeep import edit

        if targets and (before is not None or where):
            raise UsageError("either name the runs, or select them with --before and --where, but do not do both")
        with self._deleting(dry_run) as (store, catalog):
            is_selected = before is not None or where
            return edit.remove(
                store, catalog, _selected(store, catalog, before, where) if is_selected else targets, dry_run
            )

    def prune(
        self, before: datetime | str, *, where: Mapping[str, object] | None = None, dry_run: bool = False
    ) -> Freed:
        """Drop the events of the runs from before a time, and keep their summaries."""
        from tracewh.upkeep.retention import prune

        if not before:
            raise UsageError("--before is empty; give it a date such as 2026-01-31, or an age such as 90d")
        with self._deleting(dry_run) as (store, catalog):
            return prune(store, catalog, _selected(store, catalog, before, where), dry_run)

    def copy(self, target: StrPath | Warehouse, *, where: Mapping[str, object] | None = None) -> Copied:
        """Copy the runs that have these labels into another warehouse, or bring their copies there up to date.

        What is damaged here is left out, and raises an error once all else is copied.
        """
        from tracewh.upkeep import copy

        # Each afresh, as an open one may not have seen the latest edit of the user's own files in a bucket.
        own, other = store_at(self.location), store_at(target.location if isinstance(target, Warehouse) else target)
        if other.root.resolve() == self.path.resolve():
            raise UsageError(f"{self.location} cannot be copied into itself; name another destination")
        with self._errors():
            source, catalog = opening.for_reading(own)
            runs = _selected(source, catalog, None, where)
            layout.create(other)
            opening.for_writing(other, renews_views=False)
            done, is_copy = copy.prepare(source, own, other)
            with opening.writing(other) as others_catalog:
                return copy.copy(source, other, others_catalog, runs, done, is_copy)

    def refresh(
        self,
        *,
        run: str | Sequence[str] | None = None,
        where: Mapping[str, object] | None = None,
        step_pattern: str | None = None,
        steps: str | None = None,
        reread: bool = False,
    ) -> Refreshed:
        """Derive again what is stale, from the stored facts, and rebuild summaries and views.

        A `step_pattern` replaces the traces' own; an empty one takes it away. `steps` is "auto" or "marked".
        `reread` reads the sources again.
        """
        from tracewh.upkeep.refresh import refresh

        runs, options = self._runs_with(where, run), DeriveOptions.checked(step_pattern, steps)
        with self._writing(renews_views=False) as catalog:
            return refresh(self._store, catalog, runs, options, reread)

    def verify(self, *, set_aside: bool = False) -> Verified:
        """Check files, checksums and summaries. With `set_aside`, take damaged traces out and mend the rest."""
        from tracewh.upkeep import repair, verify

        with self._errors():
            found = verify.verify(*opening.for_reading(self._store, renews_views=False))
            if set_aside and found.problems:
                with self._writing(renews_views=False) as catalog:
                    repair.repair(self._store, catalog, found)
            return found

    def mcp(self, *, profiles: Sequence[StrPath] = ()) -> None:
        """Serve the warehouse over MCP until standard input ends. Files are read only from the folders `profiles`."""
        folders = [profiles] if isinstance(profiles, str | os.PathLike) else profiles
        options = [f"--warehouse={self.location}", *(f"--profiles={os.fspath(folder)}" for folder in folders)]
        # As a process of its own, since its workers would otherwise run the caller's script again.
        if subprocess.run([sys.executable, "-P", "-m", "tracewh", "mcp", *options], check=False).returncode:
            raise TracewhError("the MCP server failed; its message is on standard error")

    def check_output(self, path: StrPath) -> None:
        """Refuse a file that lies in the warehouse, or that a run was ingested from. Runs are named like those."""
        if not checked_output(Path(path), self.path).is_file():
            return
        from tracewh.compare.selection import run_read_from

        run, scope = None, Scope(None, ["traces"], may_be_pruned=True)
        with suppress(TracewhError):  # there may be no warehouse, or a damaged one that `verify` is to report on
            run = self._read(lambda connection: run_read_from(connection, Path(path).expanduser()), scope)
        if run is not None:
            raise UsageError(f"{path} is the profile of the run {run} and would be overwritten; give -o another name")

    def run_names(self) -> set[str]:
        if not layout.exists(self._store):
            return set()
        return self.fetch("SELECT DISTINCT run FROM stored_traces", lambda rows: {run for (run,) in rows.fetchall()})

    def views(self, word: str | None = None) -> list[Relation]:
        """The tables, views and macros, starting with the dozen that answer most questions.

        With one or more words, it gives those whose name, description or columns mention them, best first.
        """
        listed = [view for view in layout.load_catalog(self._store).relations.values() if view.is_listed]
        return search.search(listed, word) if word and word.strip() else search.in_reading_order(listed)

    def view(self, name: str) -> Relation:
        relations = layout.load_catalog(self._store).relations
        if name.lower() not in relations:
            listed = (view.name for view in self.views())
            raise QueryError(f"there is no table or view {name}{nearest(name, listed) or '; see `tracewh views`'}")
        return relations[name.lower()]

    def database(self) -> Path:
        """The file to open in a `duckdb` shell."""
        with self._errors():
            store, catalog = opening.for_shell(self._store)
            return mirror(store, catalog, ()) if isinstance(store, BucketStore) else store.root / layout.DATABASE_FILE

    def shell_arguments(self, runs: Sequence[str] = (), *, where: Mapping[str, object] | None = None) -> list[str]:
        """For a `duckdb` shell that works whoever else has the warehouse open. Of a bucket, `runs` are fetched."""
        if (runs or where) and not isinstance(self._store, BucketStore):
            raise UsageError(
                "--run and --where choose what is downloaded from a bucket, and this warehouse is on a disk; "
                "to look at one run, type SET VARIABLE tracewh_run = 'NAME'; in the shell"
            )
        with self._errors():
            store, catalog = opening.for_shell(self._store)
            if isinstance(store, BucketStore):
                mirror(store, catalog, self._runs_with(where, runs or None) or ())
            elif not shell_views.can_show(store, catalog, Scope(may_be_pruned=True)):
                return ["-readonly", str(store.root / layout.DATABASE_FILE)]
        return ["-readonly", "-cmd", db.setup(store), str(catalog.database)]

    def _runs_with(self, where: Mapping[str, object] | None, runs: Sequence[str] | str | None) -> Sequence[str] | None:
        named = [runs] if isinstance(runs, str) else runs
        if not where:
            return named
        from tracewh.compare import selection

        labels = checked_labels(where)
        return self._read(lambda c: selection.run_names(c, labels, named), Scope(None, selection.RELATIONS))

    def _read(self, work: Callable[[db.Connection], T], scope: Scope) -> T:
        with self._errors(), reading.session(*opening.for_reading(self._store), scope) as connection:
            return work(connection)

    def _read_history(self, work: Callable[[db.Connection, db.Narrow], T]) -> T:
        def attempt() -> T:
            with reading.narrowable(
                *opening.for_reading(self._store), Scope(None, OF_HISTORY, later=OF_CAUSES)
            ) as held:
                return work(*held)

        with self._errors():
            return reading.again_if_gone(attempt)

    @contextmanager
    def _writing(self, renews_views: bool = True) -> Iterator[Catalog]:
        with self._errors(), opening.writing(self._store, renews_views) as catalog:
            yield catalog

    @contextmanager
    def _deleting(self, dry_run: bool) -> Iterator[tuple[Store, Catalog]]:
        if dry_run:
            with self._errors():
                yield opening.untouched(self._store)
        else:
            with self._writing(renews_views=False) as catalog:
                yield self._store, catalog

    @contextmanager
    def _output(self, path: StrPath) -> Iterator[Path]:
        self.check_output(path)
        with self._errors(), drafted(Path(path), self.path) as draft:
            yield draft

    def _write_page(self, path: StrPath, page: Page) -> None:
        with self._output(path) as draft:
            draft.write_text(page.alone(), encoding="utf-8")

    def _errors(self, query: str = "") -> AbstractContextManager[None]:
        return plain_errors(self._store, query)


def _reads_regressions(scope: Scope) -> bool:
    return "regressions" in (scope.relations or ())


def _selected(
    store: Store, catalog: Catalog, before: datetime | str | None, where: Mapping[str, object] | None
) -> list[str]:
    from tracewh.upkeep.retention import selected

    return selected(store, catalog, optional_time(before), checked_labels(where or {}))
