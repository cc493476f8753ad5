"""Commands on one run: `summary`, `report` and `export`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import tracewh
from tracewh.cli.common import Format, FormatOption, WarehouseOption, print_result, say
from tracewh.cli.ingest import refusal_lines
from tracewh.errors import UsageError
from tracewh.location import SCHEMES
from tracewh.report.text import count_of

if TYPE_CHECKING:
    from tracewh.ingest.report import IngestReport
    from tracewh.warehouse import Warehouse

RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run, or a profile's file or folder.")]
OutputOption = Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The file to write.")]


def summary(run: RunArgument, warehouse: WarehouseOption = None, format: FormatOption = Format.table) -> None:
    """Say where a run's time went, and what to do about it.

    A profile that is named directly needs no warehouse.

    \b
    Example:
      tracewh summary nightly-42
      tracewh summary trace.json.gz
    """
    from tracewh.report.rows import Rows
    from tracewh.report.summary import blocks

    if _is_run(run, opened := tracewh.open(warehouse)):
        facts = opened.summary(run)
    else:
        from tracewh.profiles import summary_of

        ingested, found = summary_of(run)
        _only_run(run, ingested)
        assert found
        facts = found
    columns = ("finding", "cost_ns", "cost_pct", "evidence", "advice")
    findings = Rows(columns, [[finding[column] for column in columns] for finding in facts["findings"]])
    print_result(format, blocks(facts), facts, findings)


def report(run: RunArgument, output: OutputOption, warehouse: WarehouseOption = None) -> None:
    """Write a run's report as one HTML file that works offline.

    \b
    Example:
      tracewh report nightly-42 -o nightly-42.html
    """
    with located(run, warehouse, output) as (opened, name):
        opened.report(name, output)
    say(f"wrote {output}")


def export(
    run: RunArgument,
    output: OutputOption,
    warehouse: WarehouseOption = None,
    step: Annotated[int | None, typer.Option(metavar="N", help="Only this step.")] = None,
    rank: Annotated[int | None, typer.Option(metavar="R", help="Only this rank.")] = None,
) -> None:
    """Write a run's timeline as Chrome trace JSON, for Perfetto.

    Events on the critical path are marked. A .folded file gets stacks for a flame graph. A .gz file is compressed.

    \b
    Example:
      tracewh export nightly-42 --step 5 -o step5.json
    """
    with located(run, warehouse, output) as (opened, name):
        written = opened.export(name, output, step=step, rank=rank)
    left_out = f"; {written.without_time:,} without a time were left out" if written.without_time else ""
    say(f"wrote {count_of(written.events, 'event')} to {output}{left_out}")


@contextmanager
def located(target: str, directory: str | None, output: Path | None = None) -> Iterator[tuple[Warehouse, str]]:
    """A run of that name, else the profile at that path in a warehouse that lasts for this command."""
    opened = tracewh.open(directory)
    if _is_run(target, opened):
        yield opened, target
        return
    if output and output.exists() and os.path.exists(target) and output.samefile(target):
        raise UsageError(f"{output} is the profile itself: name another output")
    with tracewh.temporary() as scratch:
        yield scratch, _only_run(target, scratch.ingest(target))


def _is_run(target: str, opened: Warehouse) -> bool:
    is_path = os.path.exists(target) or target == "-" or target.startswith(tuple(f"{s}://" for s in SCHEMES))
    return not is_path or target in opened.run_names()


def _only_run(target: str, ingested: IngestReport) -> str:
    for line in refusal_lines(ingested):
        say(line)
    if not ingested.ok:
        raise typer.Exit(1)
    if len(ingested.runs) != 1:
        found = count_of(len(ingested.runs), "run")
        raise tracewh.TracewhError(f"{target} holds {found}: name one profile, or ingest them and name a run")
    return ingested.runs[0]
