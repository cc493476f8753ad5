"""The `tracewh` command: thin typer commands over the Python API. Heavy modules are imported late."""

from __future__ import annotations

import io
import os
import re
import sys
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tracewh.cli import analyse, compare, exit_codes, ingest, mcp, predict, process, query, team, upkeep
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


class StrictCommand(TyperCommand):
    """Refuses a second value for an option that takes one, which would otherwise replace the first in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False) or ctx.resilient_parsing):
                raise UsageError(f"{option.opts[-1]} was given more than once, but it takes only one value here")
        return super().parse_args(ctx, args)


for command in COMMANDS:
    app.command(cls=StrictCommand, epilog=exit_codes.epilog(command.__name__))(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        import tracewh

        print(f"tracewh {tracewh.__version__}")
        raise typer.Exit


@app.callback()
def tracewh(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """A warehouse for GPU profiles. It reads the profiles of PyTorch, Nsight, ROCm and XLA into one SQL schema,
    finds a run's bottleneck, and compares runs. `tracewh COMMAND --help` explains each command.

    \b
    To start:
      tracewh summary trace.json.gz    Find the bottleneck of one profile.
      tracewh ingest profiles/         Keep profiles in ./traces.wh.
      tracewh runs                     List the runs that they became.
      tracewh diff BEFORE AFTER        See what changed between two runs.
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
        _fail("there is not enough memory; check the limit with `ulimit -v`, or for an ingest, lower --jobs")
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
