"""Commands that only read: `sql`, `shell`, `views`, `show` and `runs`."""

from __future__ import annotations

import os
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import tracewh
from tracewh.cli.common import (
    Format,
    FormatOption,
    RunsOption,
    SchedulerOption,
    WarehouseOption,
    WhereOption,
    filters,
    print_lines,
    print_query,
    print_rows,
    say,
    terminal_width,
)
from tracewh.errors import QueryError, UsageError

TERMINAL_ROWS = 100


def sql(
    query: Annotated[str, typer.Argument(help="SQL, a .sql file, or - for stdin.")] = "-",
    warehouse: WarehouseOption = None,
    format: FormatOption = Format.table,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write .parquet, .csv, .json or .md.")
    ] = None,
    file: Annotated[Path | None, typer.Option("-f", "--file", metavar="FILE", help="Read the query from here.")] = None,
    dialect: Annotated[str | None, typer.Option(help="The query's dialect, such as sqlite or postgres.")] = None,
    run: RunsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Run a read-only query.

    \b
    Example:
      tracewh sql "SELECT short_name, total_ns FROM kernel_summary ORDER BY total_ns DESC LIMIT 5"
    """
    opened = tracewh.open(warehouse)
    text = _query_text(query, file)
    if output:
        opened.save(text, output, runs=run, dialect=dialect, scheduler=scheduler, notify=say)
    else:
        print_query(opened, text, format, runs=run, dialect=dialect, scheduler=scheduler)


def _query_text(query: str, file: Path | None) -> str:
    if file or os.path.isfile(query) or (query.lower().endswith(".sql") and " " not in query):
        try:
            return _decoded((file or Path(query)).read_bytes())
        except OSError as error:
            raise QueryError(f"{error.filename}: {error.strerror}") from None
    if query == "-" and sys.stdin.isatty():
        raise UsageError("give a query, a .sql file, or pipe one in; `tracewh shell` is interactive")
    return _decoded(sys.stdin.buffer.read()) if query == "-" else os.fsencode(query).decode(errors="replace")


def _decoded(data: bytes) -> str:
    from tracewh.sources.text import decode

    return decode(data)


def shell(
    warehouse: WarehouseOption = None,
    run: Annotated[
        list[str] | None, typer.Option("--run", metavar="RUN", help="Of a bucket, fetch only these runs' events.")
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """Open the duckdb shell on the warehouse, read-only.

    \b
    Example:
      tracewh shell -w traces.wh
    """
    opened = tracewh.open(warehouse)
    arguments = opened.shell_arguments(run or ())
    program = shutil.which("duckdb") or shutil.which("duckdb", path=os.path.dirname(sys.executable))
    if program:
        os.execv(program, [program, *([] if format == "table" else [f"-{format}"]), *arguments])
    say("no duckdb shell was found (pip install duckdb-cli); this is a plain one. End each query with ;")
    pending = ""
    for line in sys.stdin:
        pending += line
        if line.strip() in (".quit", ".exit"):
            return
        if pending.rstrip().endswith(";"):
            try:
                print_query(opened, pending, format)
            except QueryError as error:
                say(str(error))
            pending = ""
    if pending.strip():
        print_query(opened, pending, format)


def views(
    word: Annotated[str, typer.Argument(help="A view's name for all about it, or a word to search for.")] = "",
    warehouse: WarehouseOption = None,
    format: FormatOption = Format.table,
) -> None:
    """List the tables and views, or describe one.

    \b
    Example:
      tracewh views idle
      tracewh views step_summary
    """
    from tracewh.report import views as library

    opened = tracewh.open(warehouse)
    found = opened.views(word)
    if found and all(view.name != word.lower() for view in opened.views()):
        print_rows(library.listing(found), format)
    elif format == Format.table:
        print_lines(library.page(opened.view(word), terminal_width() or 120))
    else:
        print_rows(library.details(opened.view(word)), format)


def show(
    view: Annotated[str, typer.Argument(help="A table or view; `tracewh views` lists them.")],
    warehouse: WarehouseOption = None,
    run: RunsOption = None,
    limit: Annotated[
        int | None, typer.Option(min=0, help=f"At most this many rows; 0 for all.  [on a terminal: {TERMINAL_ROWS}]")
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """Print a view.

    A table has the columns that matter first, with units. The other formats have every column, unrounded.

    \b
    Example:
      tracewh show idle_gaps --run nightly-42 --limit 10
    """
    from tracewh.report.views import readable, select_all

    opened = tracewh.open(warehouse)
    capped = limit is None and format == Format.table and sys.stdout.isatty()
    rows = TERMINAL_ROWS if capped else limit
    relation = opened.view(view)
    query = select_all(relation) + (f" LIMIT {rows}" if rows else "")
    arrange = partial(readable, relation) if format == Format.table else None
    printed = print_query(opened, query, format, runs=run, arrange=arrange)
    if capped and printed == TERMINAL_ROWS:
        say(f"these are the first {TERMINAL_ROWS} rows; --limit 0 shows all")


def runs(warehouse: WarehouseOption = None, where: WhereOption = None, format: FormatOption = Format.table) -> None:
    """List the runs, oldest first.

    \b
    Example:
      tracewh runs --where model=bert
    """
    from tracewh.catalog.storage_sql import has_labels

    query = f"""SELECT run, time, traces, hardware, ranks, basis, labels, time_source, ranks_present, is_pruned
        FROM run_profiles WHERE {has_labels(filters(where))} ORDER BY time, run"""
    print_query(tracewh.open(warehouse), query, format)
