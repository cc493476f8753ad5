"""Commands for a team that follows many jobs: `jobs`, `regressions` and `accept`."""

from __future__ import annotations

from typing import Annotated

import typer

import tracewh
from tracewh.cli.common import FormatOption, WarehouseOption, WhereOption, filters, say
from tracewh.cli.compare import ByOption, MetricOption, ThresholdOption
from tracewh.cli.output import Output, OutputOption, RowsOutputOption
from tracewh.cli.query import show


def jobs(
    warehouse: WarehouseOption = None,
    where: WhereOption = None,
    output: RowsOutputOption = None,
    format: FormatOption = None,
) -> None:
    """List the jobs, starting with the one that ran last.

    A job is a workload that is run again and again. Runs belong to the same job if they have the same value of the
    label `job`. Runs without that label are grouped by the operators and kernels that they run.

    \b
    Example:
      tracewh jobs
    """
    show("jobs", warehouse, where=where, limit=0, output=output, format=format)


def regressions(
    warehouse: WarehouseOption = None,
    metric: MetricOption = None,
    where: WhereOption = None,
    by: ByOption = None,
    threshold: ThresholdOption = 2.0,
    output: OutputOption = None,
    format: FormatOption = None,
) -> None:
    """List the lasting regressions of every job.

    Each has a state. It is open if nobody has dealt with it, accepted if someone ran `tracewh accept` on it, and
    mended if a later run fixed it.

    \b
    Example:
      tracewh regressions --where kind=nightly
    """
    from tracewh.report.changes import change_point_text, unjudged_text
    from tracewh.report.regressions import regression_blocks, regression_rows

    opened = tracewh.open(warehouse)
    out = Output.chosen(opened, format, output)
    found = opened.regressions(metric, where=filters(where), by=by or (), threshold=threshold)
    left_out = unjudged_text(found.trend)
    warnings = [f"Too recent to call. {change_point_text(one)}" for one in found.recent] + [left_out] * bool(left_out)
    blocks = regression_blocks(found, left_out)
    out.result(blocks, [one.to_dict() for one in found], regression_rows(found), warnings)


def accept(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The name of the run at which the regression began.")],
    warehouse: WarehouseOption = None,
    undo: Annotated[
        bool, typer.Option("--undo", help="Take back an earlier accept, so that the regression is open again.")
    ] = False,
    metric: MetricOption = None,
    where: WhereOption = None,
    by: ByOption = None,
    threshold: ThresholdOption = 2.0,
) -> None:
    """Mark a regression as intended, so that it is no longer open.

    The size of the regression is stored as a label of its first run, such as accepted.step_wall_ns=7.1%. Give the
    same options that you gave `tracewh regressions` to list it.

    \b
    Example:
      tracewh accept nightly-42
    """
    from tracewh.report.changes import change_text

    selection = {"metric": metric, "where": filters(where), "by": by or (), "threshold": threshold}
    for one in tracewh.open(warehouse).accept(run, undo=undo, **selection):
        say(f"{one.state}: {change_text(one)}, from {one.run}")
