"""Commands that only read: `sql`, `shell`, `views`, `show` and `runs`."""

from __future__ import annotations

import os
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    say,
)
from tracewh.cli.output import PAGE_WIDTH, PARQUET, Output, OutputOption, RowsOutputOption, check_is_no_input
from tracewh.errors import QueryError, UsageError

if TYPE_CHECKING:
    from tracewh.warehouse import Warehouse

TERMINAL_ROWS = 100


def sql(
    query: Annotated[
        str | None, typer.Argument(help="The query, or the name of a .sql file. Without it, or with -, stdin is read.")
    ] = None,
    warehouse: WarehouseOption = None,
    file: Annotated[
        Path | None, typer.Option("-f", "--file", metavar="FILE", help="Read the query from this file.")
    ] = None,
    dialect: Annotated[
        str | None, typer.Option(help="Translate the query from this SQL dialect, such as sqlite or postgres.")
    ] = None,
    run: RunsOption = None,
    where: WhereOption = None,
    scheduler: SchedulerOption = None,
    output: RowsOutputOption = None,
    format: FormatOption = None,
) -> None:
    """Run a read-only SQL query on the warehouse.

    The query is in DuckDB's dialect. `tracewh views` lists the tables and views that it can use.

    \b
    Example:
      tracewh sql "SELECT short_name, total_ns FROM kernel_summary ORDER BY total_ns DESC LIMIT 5"
    """
    if query is not None and file:
        raise UsageError(f"there are two queries, one on the command line and one in {file}; give only one of them")
    out = Output.chosen(tracewh.open(warehouse), format, output, also=PARQUET)
    check_is_no_input(output, [file or query or ""])
    text = _query_text("-" if query is None else query, file)
    out.query(text, runs=run, where=filters(where), dialect=dialect, scheduler=scheduler)


def _query_text(query: str, file: Path | None) -> str:
    if file or os.path.isfile(query) or (query.lower().endswith(".sql") and " " not in query):
        try:
            return _decoded((file or Path(query)).read_bytes())
        except OSError as error:
            raise QueryError(f"{error.filename}: {error.strerror}") from None
    if query == "-" and sys.stdin.isatty():
        raise UsageError("no query was given; pass one, name a .sql file, or use `tracewh shell` to type queries")
    return _decoded(sys.stdin.buffer.read()) if query == "-" else os.fsencode(query).decode(errors="replace")


def _decoded(data: bytes) -> str:
    from tracewh.sources.text import decode

    return decode(data)


def shell(
    warehouse: WarehouseOption = None,
    run: Annotated[
        list[str] | None,
        typer.Option("--run", metavar="RUN", help="For a bucket: download the events of only this run. Repeatable."),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="For a bucket: download the events of only the runs with this label."),
    ] = None,
    format: FormatOption = None,
) -> None:
    """Open the DuckDB shell on the warehouse, read-only.

    To look at one run only, type SET VARIABLE tracewh_run = 'NAME'; in the shell.

    \b
    Example:
      tracewh shell -w traces.wh
    """
    opened = tracewh.open(warehouse)
    out = Output.chosen(opened, format, None)
    arguments = opened.shell_arguments(run or (), where=filters(where))
    program = shutil.which("duckdb") or shutil.which("duckdb", path=os.path.dirname(sys.executable))
    if program:
        os.execv(program, [program, *([] if out.format == Format.table else [f"-{out.format}"]), *arguments])
    say("The DuckDB shell was not found (pip install duckdb-cli), so this is a simple one. End each query with ;")
    pending = ""
    for line in sys.stdin:
        pending += line
        if line.strip() in (".quit", ".exit"):
            return
        if pending.rstrip().endswith(";"):
            try:
                out.query(pending)
            except QueryError as error:
                say(str(error))
            pending = ""
    if pending.strip():
        out.query(pending)


def views(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WORD]...", help="Words to search for, or the exact name of a view to describe."),
    ] = None,
    warehouse: WarehouseOption = None,
    output: OutputOption = None,
    format: FormatOption = None,
) -> None:
    """List, search or describe the tables and views.

    Without a word, the list starts with the dozen views that answer most questions. Words are looked for in the
    names and descriptions of the views and of their columns, and the best match comes first. A view's exact name
    prints its columns and its SQL.

    \b
    Example:
      tracewh views
      tracewh views bus bandwidth
      tracewh views step_summary
    """
    from tracewh.report import views as library

    opened, text = tracewh.open(warehouse), " ".join(words or ()).strip()
    out, found = Output.chosen(opened, format, output), opened.views(text)
    is_name = _is_helper(opened, text) or any(view.name == text.lower() for view in found)
    if is_name or (not found and "_" in text):  # for a misspelt name, `view` suggests the nearest ones
        view = opened.view(text)
        if out.format == Format.table:
            out.lines(library.page(view, out.width or PAGE_WIDTH))
        else:
            out.rows(library.details(view))
    elif not found:
        raise QueryError(f"no table or view mentions {text!r}; try another word, or `tracewh views` to list them all")
    elif not text and out.format == Format.table:
        out.lines(library.overview(found, out.width))
    else:
        out.rows(library.listing(found))


def _is_helper(warehouse: Warehouse, name: str) -> bool:
    """Helper views are not listed or searched, but can be described."""
    try:
        return not warehouse.view(name).is_listed
    except QueryError:
        return False


def show(
    view: Annotated[str, typer.Argument(help="The name of a table or view. `tracewh views` lists them.")],
    warehouse: WarehouseOption = None,
    run: RunsOption = None,
    where: WhereOption = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help=f"Print at most N rows; 0 prints all.  [default: {TERMINAL_ROWS} on a terminal, otherwise all]",
        ),
    ] = None,
    output: RowsOutputOption = None,
    format: FormatOption = None,
) -> None:
    """Print the rows of a table or view.

    The table format puts the most useful columns first and writes numbers with their units. The other formats give
    every column, without rounding.

    \b
    Example:
      tracewh show idle_gaps --run nightly-42 --limit 10
    """
    from tracewh.report.views import readable, select_all

    opened = tracewh.open(warehouse)
    out, relation = Output.chosen(opened, format, output, also=PARQUET), opened.view(view)
    capped = limit is None and out.format == Format.table and out.is_terminal
    query = select_all(relation, TERMINAL_ROWS if capped else limit)
    arrange = partial(readable, relation) if out.format == Format.table else None
    printed = out.query(query, arrange, runs=run, where=filters(where))
    if capped and printed == TERMINAL_ROWS:
        say(f"These are the first {TERMINAL_ROWS} rows. Add --limit 0 to see them all.")


def runs(
    warehouse: WarehouseOption = None,
    where: WhereOption = None,
    output: OutputOption = None,
    format: FormatOption = None,
) -> None:
    """List the runs in the warehouse, oldest first.

    A run is a named group of profiles that belong together, such as the ranks of one distributed job.
    --where job=NAME also finds a job that was inferred and has no label.

    \b
    Example:
      tracewh runs --where model=bert
    """
    from tracewh.compare.selection import RUN_COLUMNS
    from tracewh.report.rows import Rows

    opened = tracewh.open(warehouse)
    out = Output.chosen(opened, format, output)
    out.rows(Rows(RUN_COLUMNS, [list(run.values()) for run in opened.runs(where=filters(where))]))
