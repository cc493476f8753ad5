"""Commands across runs: `diff`, `versions`, `trend`, `check` and `site`."""

from __future__ import annotations

import os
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
from tracewh.cli.ingest import refusal_lines
from tracewh.errors import UsageError

PageOption = Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Also write an HTML page.")]
ByOption = Annotated[list[str] | None, typer.Option(metavar="KEY", help="Also split series by this label.")]
MetricOption = Annotated[str | None, typer.Option(help="One of run_metrics.  [default: each run's main metric]")]
ThresholdOption = Annotated[float, typer.Option(metavar="PCT", min=0, help="The least change that counts.")]


def diff(
    before: Annotated[str, typer.Argument(metavar="A", help="The run before.")],
    after: Annotated[str, typer.Argument(metavar="B", help="The run after.")],
    warehouse: WarehouseOption = None,
    pair: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Two replayed kernels that are one; repeatable.")
    ] = None,
    output: PageOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Say what changed per step from one run to another, and why.

    \b
    Example:
      tracewh diff nightly-41 nightly-42
      tracewh diff gemm_v1 gemm_v2 --pair naive=tiled
    """
    from tracewh.report.changes import cause_rows, diff_blocks

    result = tracewh.open(warehouse).diff(before, after, pairs=_pairs(pair or []), output=output)
    print_result(format, diff_blocks(result), result.to_dict(), cause_rows([result]), result.warnings)
    if output:
        say(f"wrote {output}")


def _pairs(texts: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        old, _, new = text.partition("=")
        if not old or not new or old in found:
            raise UsageError(f"{text!r} is not a pair: write OLD=NEW, and name each kernel once")
        found[old] = new
    return found


def versions(
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="RUNS", help="Runs, or profiles' files or folders.  [default: all replayed runs]"),
    ] = None,
    warehouse: WarehouseOption = None,
    kernel: Annotated[str | None, typer.Option(metavar="TEXT", help="Only kernels with this in their name.")] = None,
    order: Annotated[str, typer.Option(metavar="name|time|given", help="The order of the versions.")] = "name",
    output: PageOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Compare many versions of a kernel, and mark the best.

    Each version is a profile of Nsight Compute. Profiles that are named directly need no warehouse.

    \b
    Example:
      tracewh versions reports/ -o versions.html
    """
    from tracewh.report.kernel_versions import version_rows, versions_blocks

    opened, paths = tracewh.open(warehouse), [target for target in targets or () if os.path.exists(target)]
    if output and output.exists() and any(output.samefile(path) for path in paths):
        raise UsageError(f"{output} is one of the profiles: name another output")
    if targets and paths and not set(targets) <= set(opened.run_names()):
        with tracewh.temporary() as scratch:
            ingested = scratch.ingest(targets)
            for line in refusal_lines(ingested):
                say(line)
            for skipped in ingested.skipped:
                say(f"skipped {skipped.source}: {skipped.reason}")
            if not ingested.runs:
                raise tracewh.TracewhError("no profile could be read")
            result = scratch.versions(ingested.runs, kernel=kernel, order=order, output=output)
    else:
        result = opened.versions(targets or None, kernel=kernel, order=order, output=output)
    print_result(format, versions_blocks(result), result.to_dict(), version_rows(result), result.warnings)
    if output:
        say(f"wrote {output}")


def trend(
    warehouse: WarehouseOption = None,
    metric: MetricOption = None,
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
    from tracewh.report.changes import cause_rows, change_point_text, check_blocks

    result = tracewh.open(warehouse).check(
        run, baseline=baseline, where=filters(where), threshold=threshold, metrics=metric or (), strict=strict
    )
    warnings = [*result.warnings, *(f"still open: {change_point_text(one)}" for one in result.open_regressions)]
    print_result(format, check_blocks(result), result.to_dict(), cause_rows([result], "verdict"), warnings)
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
