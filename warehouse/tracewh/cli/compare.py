"""Commands across runs: `diff`, `versions`, `trend`, `check` and `site`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

import tracewh
from tracewh.cli.common import FormatOption, WarehouseOption, WhereOption, filters, say
from tracewh.cli.ingest import refusal_lines
from tracewh.cli.output import HTML, Output, OutputOption, PageOutputOption, check_is_no_input
from tracewh.errors import UsageError

ByOption = Annotated[
    list[str] | None, typer.Option(metavar="KEY", help="Keep a separate history for each value of this label.")
]
MetricOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The metric to follow. `tracewh show run_metrics` lists them.  "
        "[default: each run's main metric, usually the step time]",
    ),
]
ThresholdOption = Annotated[
    float, typer.Option(metavar="PCT", min=0, help="The smallest change that counts, in percent.")
]


def diff(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help="The name of the baseline run.")],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="The name of the run to compare with it.")],
    warehouse: WarehouseOption = None,
    pair: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OLD=NEW",
            help="For Nsight Compute profiles: treat kernel NEW as the new version of kernel OLD. Repeatable.",
        ),
    ] = None,
    output: PageOutputOption = None,
    format: FormatOption = None,
) -> None:
    """Compare two runs, and say what caused the change.

    It gives the change in the time of a typical step, says whether that is larger than the noise between steps, and
    breaks it down by kernel, operator and idle time. Both runs must be in the warehouse.

    \b
    Example:
      tracewh diff nightly-41 nightly-42
      tracewh diff gemm_v1 gemm_v2 --pair naive=tiled
    """
    from tracewh.report.changes import cause_rows, diff_blocks

    opened = tracewh.open(warehouse)
    out = Output.chosen(opened, format, output, also=HTML)
    result = opened.diff(before, after, pairs=_pairs(pair or []), output=out.page)
    out.result(diff_blocks(result), result.to_dict(), cause_rows([result]), result.warnings)


def _pairs(texts: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        old, _, new = text.partition("=")
        if not old or not new or old in found:
            raise UsageError(f"{text!r} is not a pair of kernels; write it as OLD=NEW, and name each kernel once")
        found[old] = new
    return found


def versions(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN]...",
            help="Names of runs, or paths of profiles.  [default: all runs that have hardware counters]",
        ),
    ] = None,
    warehouse: WarehouseOption = None,
    where: WhereOption = None,
    kernel: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Use only the kernels whose name contains this text.")
    ] = None,
    order: Annotated[
        str,
        typer.Option(metavar="name|time|given", help="Sort the versions by name, by time, or as you named them."),
    ] = "name",
    output: PageOutputOption = None,
    format: FormatOption = None,
) -> None:
    """Compare many versions of a kernel, and mark the fastest.

    Each version is one Nsight Compute profile. You can name the profiles' files directly, without ingesting them.

    \b
    Example:
      tracewh versions reports/ -o versions.html
    """
    from tracewh.report.kernel_versions import version_rows, versions_blocks

    opened, paths = tracewh.open(warehouse), [target for target in targets or () if os.path.exists(target)]
    out, labels = Output.chosen(opened, format, output, also=HTML), filters(where)
    if targets and paths and not set(targets) <= set(opened.run_names()):
        if labels:
            raise UsageError("--where selects runs of a warehouse, and files have no labels; leave it out")
        with tracewh.temporary() as scratch:
            ingested = scratch.ingest(targets)
            check_is_no_input(output, [*paths, *(trace.source for trace in ingested.added)])
            for line in refusal_lines(ingested):
                say(line)
            for skipped in ingested.skipped:
                say(f"skipped {skipped.source}: {skipped.reason}")
            if not ingested.runs:
                raise tracewh.TracewhError("none of these paths holds a profile that tracewh can read")
            result = scratch.versions(ingested.runs, kernel=kernel, order=order, output=out.page)
    else:
        result = opened.versions(targets or None, where=labels, kernel=kernel, order=order, output=out.page)
    out.result(versions_blocks(result), result.to_dict(), version_rows(result), result.warnings)


def trend(
    warehouse: WarehouseOption = None,
    metric: MetricOption = None,
    where: WhereOption = None,
    by: ByOption = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Use only the runs since a date, such as 2026-01-31, or an age, such as 30d."
        ),
    ] = None,
    threshold: ThresholdOption = 2.0,
    output: PageOutputOption = None,
    format: FormatOption = None,
) -> None:
    """Show how a metric changed over time, and why.

    Each job has its own history on each kind of hardware. For every lasting change, the output names the first run
    and the kernels that caused it. A single slow run is reported as a spike and not as a change.

    \b
    Example:
      tracewh trend --where model=bert --since 90d
    """
    from tracewh.report.changes import cause_rows, recent_text, trend_blocks

    opened = tracewh.open(warehouse)
    out = Output.chosen(opened, format, output, also=HTML)
    result = opened.trend(metric, where=filters(where), by=by or (), since=since, threshold=threshold, output=out.page)
    changes = [change.to_dict() for change in result]
    warnings = dict.fromkeys(warning for part in (*result.series, *result) for warning in part.warnings)
    warnings |= dict.fromkeys(recent_text(series) for series in result.series if series.recent)
    out.result(trend_blocks(result, out.page_width), changes, cause_rows(result, "run", "time"), warnings)


def check(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The name of the run to check.")],
    warehouse: WarehouseOption = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="RUN", help="Use this one run as the baseline, instead of the recent runs.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Take the baseline only from runs that have this label. RUN itself need not have it. Repeatable.",
        ),
    ] = None,
    threshold: ThresholdOption = 2.0,
    metric: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[:PCT]",
            help="Also fail if this metric gets worse by more than PCT percent, or by more than the threshold. "
            "`tracewh show run_metrics` lists the metrics. Repeatable.",
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 instead of 3 when there is no verdict.")
    ] = False,
    output: OutputOption = None,
    format: FormatOption = None,
) -> None:
    """Check a run for a regression, as a gate in CI.

    The baseline is the recent runs of the same job on the same hardware, or the one run that --baseline names. The
    verdict is PASS, REGRESSION or CANNOT TELL, and a regression comes with its causes.

    \b
    Example:
      tracewh check pr-1234 --where branch=main --metric peak_memory_bytes:5 --strict
    """
    from tracewh.report.changes import cause_rows, change_point_text, check_blocks

    opened = tracewh.open(warehouse)
    out = Output.chosen(opened, format, output)
    result = opened.check(
        run, baseline=baseline, where=filters(where), threshold=threshold, metrics=metric or (), strict=strict
    )
    warnings = [*result.warnings, *(f"still open: {change_point_text(one)}" for one in result.open_regressions)]
    out.result(check_blocks(result), result.to_dict(), cause_rows([result], "verdict"), warnings)
    raise typer.Exit(result.exit_code)


def site(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write the site into.")],
    warehouse: WarehouseOption = None,
    where: WhereOption = None,
    by: ByOption = None,
) -> None:
    """Write the warehouse as a static web site.

    The site has the open regressions, each job's history, and a report for each run. When you run it again on the
    same folder, only the pages of new or changed runs are written.

    \b
    Example:
      tracewh site -o public --by model
    """
    done = tracewh.open(warehouse).site(output, where=filters(where), by=by or ())
    say(f"wrote {done.index}, with {done.pages:,} new or changed reports and diffs; {done.kept:,} were up to date")
