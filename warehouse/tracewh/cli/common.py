"""Options and output that several commands share."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import IO, TYPE_CHECKING, Annotated

import typer

from tracewh.errors import UsageError
from tracewh.report.text import inert

if TYPE_CHECKING:
    import duckdb

    from tracewh.report.rows import Rows
    from tracewh.report.screen import Block
    from tracewh.warehouse import Warehouse

PAGE_WIDTH = 120


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"


class StepSource(StrEnum):
    auto = "auto"
    marked = "marked"


StepsOption = Annotated[
    StepSource | None, typer.Option("--steps", help="auto infers steps where none are marked; marked does not.")
]
WarehouseOption = Annotated[
    str | None,
    typer.Option(
        "-w",
        "--warehouse",
        metavar="DIR",
        help="A folder, or s3://bucket/prefix.  [default: $TRACEWH_WAREHOUSE, else ./traces.wh]",
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.", case_sensitive=False)]
RunsOption = Annotated[list[str] | None, typer.Option("--run", metavar="RUN", help="See only this run; repeatable.")]
WhereOption = Annotated[
    list[str] | None, typer.Option("--where", metavar="KEY=VALUE", help="Only runs with this label; repeatable.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="tcp://HOST:PORT", help="Spread the work over this Dask scheduler's workers.")
]


def say(message: str) -> None:
    print(inert(message), file=sys.stderr)


def key_values(pairs: Sequence[str] | None) -> dict[str, str]:
    for pair in pairs or []:
        if not pair.partition("=")[0] or "=" not in pair:
            raise UsageError(f"{pair!r} is not a label: write KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs or [])


def filters(pairs: Sequence[str] | None) -> dict[str, str]:
    """Of `--where`. A run has one value for each key, so a second one could only overrule the first."""
    found = key_values(pairs)
    if len(found) < len(pairs or ()):
        ((key, _),) = Counter(pair.partition("=")[0] for pair in pairs or ()).most_common(1)
        raise UsageError(f"--where names {key} twice: a run must match every --where, so give each key once")
    return found


def terminal_width() -> int | None:
    """None where the output goes to a file or a program, which should get all of it."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() or "COLUMNS" in os.environ else None


@contextmanager
def stdout() -> Iterator[IO[str]]:
    """A reader such as `head` may stop listening, which is no error."""
    try:
        yield sys.stdout
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_rows(rows: Rows, format: Format) -> None:
    from tracewh.report.rows import write_rows

    with stdout() as out:
        write_rows(rows, format, out, terminal_width())


def print_lines(lines: Iterable[str]) -> None:
    with stdout() as out:
        out.writelines(f"{line}\n" for line in lines)


def page_width() -> int:
    return min(terminal_width() or PAGE_WIDTH, PAGE_WIDTH)


def print_result(
    format: Format, blocks: Iterable[Block], value: object, rows: Rows, warnings: Iterable[str] = ()
) -> None:
    """A page for people, `value` as JSON, or `rows` as CSV. Those two have no place for warnings."""
    from tracewh.report import screen
    from tracewh.report.cells import to_json

    if format == Format.table:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        print_lines(screen.terminal_lines(blocks, page_width(), colour))
    elif format == Format.markdown:
        print_lines(screen.markdown_lines(blocks))
    else:
        for warning in warnings:
            say(f"warning: {warning}")
        if format == Format.json:
            print_lines([to_json(value, indent=2)])
        else:
            print_rows(rows, format)


def print_query(
    warehouse: Warehouse,
    query: str,
    format: Format,
    runs: Sequence[str] | None = None,
    dialect: str | None = None,
    scheduler: str | None = None,
    arrange: Callable[[Rows], Rows] | None = None,
) -> int:
    """Nothing is printed until the whole result is there, as a read may have to start again. Returns its length."""
    from tracewh.report.rows import Rows, write_rows

    with tempfile.SpooledTemporaryFile(1 << 24, "w+", encoding="utf-8", newline="") as buffer:

        def fill(result: duckdb.DuckDBPyRelation) -> int:
            buffer.seek(0)
            buffer.truncate()
            rows = Rows.of(result)
            return write_rows(arrange(rows) if arrange else rows, format, buffer, terminal_width())

        length = warehouse.fetch(query, fill, runs=runs, dialect=dialect, scheduler=scheduler, notify=say)
        buffer.seek(0)
        with stdout() as out:
            shutil.copyfileobj(buffer, out)
    return length
