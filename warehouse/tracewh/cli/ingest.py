"""`tracewh ingest`."""

from __future__ import annotations

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

import tracewh
from tracewh.cli.common import SchedulerOption, StepsOption, WarehouseOption, key_values, say
from tracewh.errors import UsageError
from tracewh.report.text import count_of, inert, shorten

if TYPE_CHECKING:
    from tracewh.ingest.report import Added, IngestReport

LISTED = 20
OTHER_FILES_NAMED = 5


def ingest(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Profile files, folders or archives. Use - to read standard input."),
    ],
    warehouse: WarehouseOption = None,
    run: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Put all the profiles into the run of this name.  [default: runs are named after their paths]",
        ),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Give the profiles this label, such as commit=9f3c2e1. Repeatable."),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(
            help="The time at which they ran, such as 2025-03-14T09:30 (UTC unless you give a zone).  "
            "[default: the time in the profile, or else the file's]"
        ),
    ] = None,
    step_pattern: Annotated[
        str | None, typer.Option(metavar="REGEX", help="Treat the CPU ranges whose whole name matches as the steps.")
    ] = None,
    steps: StepsOption = None,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Use at most this many processes.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Read a profile again even if it is in the warehouse already.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Refuse a damaged file instead of repairing it.")] = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Add profiles to the warehouse.

    The warehouse is created if it does not exist. Each file's format is recognised from its content, even if it is
    compressed. If a file cannot be read, the output names it and says why, and the other files are still added.

    \b
    Example:
      tracewh ingest profiles/ --run nightly-42 --label commit=9f3c2e1
    """
    if jobs and scheduler:
        raise UsageError("--jobs has no effect with --scheduler, as the cluster's workers do the work; leave it out")
    with _progress() as progress:
        report = tracewh.open(warehouse).ingest(
            paths,
            run=run,
            labels=key_values(label),
            time=time,
            step_pattern=step_pattern,
            steps=steps and steps.value,
            jobs=jobs,
            replace=replace,
            strict=strict,
            scheduler=scheduler,
            progress=progress,
        )
    for line in describe(report):
        say(line)
    raise typer.Exit(0 if report.ok else 1)


def describe(report: IngestReport) -> Iterator[str]:
    by_run = defaultdict(list)
    for trace in report.added:
        by_run[trace.run].append(trace)
    yield from some([_added_line(run, traces) for run, traces in by_run.items()])
    for run in dict.fromkeys(trace.run for trace in report.added if trace.joined):
        yield f"warning  {run} already had a profile, and now holds both; give a separate measurement a new --run"
    yield from describe_notes(report.added)
    yield from some([f"skipped  {_short(s.source)}: {s.reason}" for s in report.skipped if not s.warning])
    yield from some([f"warning  {_short(s.source)}: {s.reason}, {s.warning}" for s in report.skipped if s.warning])
    yield from unread_lines(report)
    if other_files := [_short(file.source) for file in report.passed_over if not file.is_known_kind]:
        more = len(other_files) - OTHER_FILES_NAMED
        names = ", ".join(other_files[:OTHER_FILES_NAMED]) + (f" and {more:,} more" if more > 0 else "")
        yield f"ignored  {names}: no profile was found there; to learn why, ingest one such file alone"
    yield from refusal_lines(report)
    passed = f", {count_of(len(report.passed_over), 'file')} ignored" if report.passed_over else ""
    runs = f" to {count_of(len(by_run), 'run')}" if by_run else ""
    others = f"{len(report.skipped):,} skipped, {len(report.refused):,} refused"
    yield f"{count_of(len(report.added), 'trace')} added{runs}, {others}{passed}"


def refusal_lines(report: IngestReport) -> Iterator[str]:
    return (f"refused  {_short(refusal.source)}: {refusal.reason}" for refusal in report.refused)


def unread_lines(report: IngestReport) -> Iterator[str]:
    """Files that a user may well take for profiles, such as execution traces."""
    return some([f"ignored  {_short(file.source)}: {file.reason}" for file in report.passed_over if file.is_known_kind])


def describe_notes(added: list[Added]) -> Iterator[str]:
    """All but mere information, with the like notes of one file on one line."""
    counts: Counter[tuple[str, str, str]] = Counter()
    for trace in added:
        for note in trace.notes:
            if note.severity != "info":
                word = {"repair": "repaired", "loss": "partial" if note.code == "cut_off" else "dropped"}
                counts[word.get(note.severity, "warning"), trace.source, note.message] += note.count
    lines = [
        f"{word:8} {_short(source)}: {message}" + (f" ({n:,} times)" if n > 1 else "")
        for (word, source, message), n in counts.items()
    ]
    yield from some(lines, "; `tracewh show diagnostics` lists them all")


def _added_line(run: str, traces: list[Added]) -> str:
    verb = "replaced" if all(trace.replaced for trace in traces) else "added"
    return f"{verb:8} {run}: {count_of(len(traces), 'trace')} ({', '.join(dict.fromkeys(t.format for t in traces))})"


def some(lines: list[str], advice: str = "") -> Iterator[str]:
    yield from lines[:LISTED]
    if len(lines) > LISTED:
        yield f"         ... and {len(lines) - LISTED:,} more{advice}"


def _short(source: str) -> str:
    return source.removeprefix(os.getcwd().rstrip("/") + "/")


@contextmanager
def _progress() -> Iterator[Callable[[int, int, str], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.BarColumn(20), bars.MofNCompleteColumn(), bars.TextColumn("{task.description}", markup=False))
    # No refresh thread: worker processes are forked while this is shown.
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("looking for profiles", total=None)

        def show(done: int, total: int, source: str) -> None:
            name = shorten(inert(_short(source)), 45)
            bar.update(task, completed=done, total=total, description=name, refresh=done % (total // 200 + 1) == 0)

        yield show
