"""Commands across runs: `diff`, `trend`, `check` and `site`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import tracewh
from tracewh.cli.common import (
    Format,
    FormatOption,
    WarehouseOption,
    WhereOption,
    filters,
    page_width,
    print_result,
    say,
)

PageOption = Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Also write an HTML page.")]
ByOption = Annotated[list[str] | None, typer.Option(metavar="KEY", help="A series per value of this label.")]
ThresholdOption = Annotated[float, typer.Option(metavar="PCT", min=0, help="The least change that counts.")]


def diff(
    before: Annotated[str, typer.Argument(metavar="A", help="The run before.")],
    after: Annotated[str, typer.Argument(metavar="B", help="The run after.")],
    warehouse: WarehouseOption = None,
    output: PageOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Say what changed per step from one run to another, and why.

    \b
    Example:
      tracewh diff nightly-41 nightly-42
    """
    from tracewh.report.changes import cause_rows, diff_blocks

    result = tracewh.open(warehouse).diff(before, after, output=output)
    print_result(format, diff_blocks(result), result.to_dict(), cause_rows([result]), result.warnings)
    if output:
        say(f"wrote {output}")


def trend(
    warehouse: WarehouseOption = None,
    metric: Annotated[str | None, typer.Option(help="One of run_metrics.  [default: each run's main metric]")] = None,
    where: WhereOption = None,
    by: ByOption = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only runs from a date on, or such as 30d.")] = None,
    threshold: ThresholdOption = 2.0,
    output: PageOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Show a metric's history, its lasting changes, and their causes.

    \b
    Example:
      tracewh trend --where model=bert --since 90d
    """
    from tracewh.report.changes import cause_rows, recent_text, trend_blocks

    result = tracewh.open(warehouse).trend(
        metric, where=filters(where), by=by or (), since=since, threshold=threshold, output=output
    )
    changes = [change.to_dict() for change in result]
    warnings = dict.fromkeys(warning for part in (*result.series, *result) for warning in part.warnings)
    warnings |= dict.fromkeys(recent_text(series) for series in result.series if series.recent)
    print_result(format, trend_blocks(result, page_width()), changes, cause_rows(result, "run", "time"), warnings)
    if output:
        say(f"wrote {output}")


def check(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The run to judge.")],
    warehouse: WarehouseOption = None,
    baseline: Annotated[str | None, typer.Option(metavar="RUN", help="Compare with this run, not the history.")] = None,
    where: WhereOption = None,
    threshold: ThresholdOption = 2.0,
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME[:PCT]", help="Also hold one of run_metrics to a budget.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail where it cannot tell.")] = False,
    format: FormatOption = Format.table,
) -> None:
    """Judge a run against the recent runs before it.

    Exit 0 is a pass, 1 a regression, and 3 "cannot tell".

    \b
    Example:
      tracewh check pr-1234 --where branch=main --metric peak_memory_bytes:5 --strict
    """
    from tracewh.report.changes import cause_rows, check_blocks

    result = tracewh.open(warehouse).check(
        run, baseline=baseline, where=filters(where), threshold=threshold, metrics=metric or (), strict=strict
    )
    print_result(format, check_blocks(result), result.to_dict(), cause_rows([result], "verdict"), result.warnings)
    raise typer.Exit(result.exit_code)


def site(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")],
    warehouse: WarehouseOption = None,
    where: WhereOption = None,
    by: ByOption = None,
) -> None:
    """Write the warehouse as linked static pages.

    Only the pages of new or changed runs are written again.

    \b
    Example:
      tracewh site -o public --by model
    """
    done = tracewh.open(warehouse).site(output, where=filters(where), by=by or ())
    say(f"wrote {done.index}, with {done.pages:,} new or changed reports and diffs; {done.kept:,} were up to date")
