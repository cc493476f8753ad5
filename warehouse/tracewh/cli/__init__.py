"""The `tracewh` command: thin typer commands over the Python API. Heavy modules are imported late."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from tracewh.cli import analyse, compare, ingest, mcp, predict, process, query, team, upkeep
from tracewh.cli.common import say
from tracewh.errors import TracewhError, UsageError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
COMMANDS: tuple[Callable[..., None], ...] = (
    *(ingest.ingest, query.runs),
    *(analyse.summary, predict.whatif, analyse.report, analyse.export),
    *(query.sql, query.shell, query.views, query.show, mcp.mcp),
    *(compare.diff, compare.versions, compare.trend, compare.check),
    *(team.jobs, team.regressions, team.accept, compare.site),
    *(upkeep.label, upkeep.rm, upkeep.prune, upkeep.copy, upkeep.refresh, upkeep.verify),
)
for command in COMMANDS:
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        import tracewh

        print(f"tracewh {tracewh.__version__}")
        raise typer.Exit


@app.callback()
def tracewh(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """A warehouse for GPU profiles: PyTorch, Nsight, ROCm and XLA in one SQL schema.

    \b
    Example:
      tracewh ingest profiles/
      tracewh summary RUN
    """


def main() -> None:
    process.tune_memory()
    if sys.argv[1:2] == ["ingest"]:  # a query may have many threads, which would wait for each other
        process.share_one_arena()
    process.end_on_signals()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        _run()
    except TracewhError as error:
        _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except MemoryError:
        _fail("there is not enough memory; see `ulimit -v`, or use fewer --jobs")
    except OSError as error:  # the library reports its own files, so this is the output
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # else the last flush fails again
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        _fail(f"{error.filename or 'the output'}: {error.strerror or error}")


def _run() -> None:
    # Typer would take longer to prepare all commands than some take to run.
    named = [info for info in app.registered_commands if info.callback and [info.callback.__name__] == sys.argv[1:2]]
    app.registered_commands = named or app.registered_commands
    try:
        # A query that begins with a comment is no option.
        app(
            [f" {word}" if re.match(r"--(?:\s|[^=\n]*\n)", word) else word for word in sys.argv[1:]],
            prog_name="tracewh",
        )
    finally:
        sys.stdout.flush()
        process.exit_if_stopped()


def _fail(message: str, code: int = 1) -> None:
    for line in f"tracewh: {message}".splitlines():
        say(line)
    sys.exit(code)
