"""Commands for a team that follows many jobs: `jobs`, `regressions` and `accept`."""

from __future__ import annotations

from typing import Annotated

import typer

import tracewh
from tracewh.cli.common import Format, FormatOption, WarehouseOption, WhereOption, filters, print_result, say
from tracewh.cli.compare import ByOption, MetricOption, ThresholdOption
from tracewh.cli.query import show


def jobs(warehouse: WarehouseOption = None, format: FormatOption = Format.table) -> None:
    """List the jobs, with the one that ran last first.

    Runs are one job if they have the same label `job`, or without that label, if they run the same work.

    \b
    Example:
      tracewh jobs
    """
    show("jobs", warehouse, limit=0, format=format)


def regressions(
    warehouse: WarehouseOption = None,
    metric: MetricOption = None,
    where: WhereOption = None,
    by: ByOption = None,
    threshold: ThresholdOption = 2.0,
    format: FormatOption = Format.table,
) -> None:
    """List the lasting changes for the worse, and whether each is open, accepted or mended.

    \b
    Example:
      tracewh regressions --where kind=nightly
    """
    from tracewh.report.changes import change_point_text, unjudged_text
    from tracewh.report.regressions import regression_blocks, regression_rows

    found = tracewh.open(warehouse).regressions(metric, where=filters(where), by=by or (), threshold=threshold)
    left_out = unjudged_text(found.trend)
    warnings = [f"Too recent to call. {change_point_text(one)}" for one in found.recent] + [left_out] * bool(left_out)
    blocks = regression_blocks(found, left_out)
    print_result(format, blocks, [one.to_dict() for one in found], regression_rows(found), warnings)


def accept(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The first run of the regression.")],
    warehouse: WarehouseOption = None,
    undo: Annotated[bool, typer.Option("--undo", help="Open the regression again.")] = False,
    metric: MetricOption = None,
    where: WhereOption = None,
    by: ByOption = None,
    threshold: ThresholdOption = 2.0,
) -> None:
    """Mark the regression that began at a run as meant.

    It notes the size in a label of the run, such as accepted.step_wall_ns=7.1%.
    Use the same options with which `regressions` lists it.

    \b
    Example:
      tracewh accept nightly-42
    """
    from tracewh.report.changes import change_text

    selection = {"metric": metric, "where": filters(where), "by": by or (), "threshold": threshold}
    for one in tracewh.open(warehouse).accept(run, undo=undo, **selection):
        say(f"{one.state}: {change_text(one)}, from {one.run}")
