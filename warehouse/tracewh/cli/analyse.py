"""Commands on one run: `summary`, `report` and `export`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import tracewh
from tracewh.cli.common import FormatOption, WarehouseOption, say
from tracewh.cli.ingest import refusal_lines, unread_lines
from tracewh.cli.output import HTML, Output, PageOutputOption, check_is_no_input, check_suffix
from tracewh.location import SCHEMES
from tracewh.report.text import count_of

if TYPE_CHECKING:
    from tracewh.ingest.report import IngestReport
    from tracewh.warehouse import Warehouse

RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="The name of a run, or the path of a profile's file or folder.")
]
FileOption = Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The file to write.")]


def summary(
    run: RunArgument, warehouse: WarehouseOption = None, output: PageOutputOption = None, format: FormatOption = None
) -> None:
    """Say where a run's time went, and what to fix first.

    It shows a typical step, the bottleneck, the findings in the order of their predicted speed-up, the top kernels,
    and any caveats about the profile. You can name a profile's file directly, without ingesting it first.

    \b
    Example:
      tracewh summary nightly-42
      tracewh summary trace.json.gz -o summary.md
    """
    from tracewh.report.rows import Rows
    from tracewh.report.summary import blocks

    opened = tracewh.open(warehouse)
    out = Output.chosen(opened, format, output, also=HTML)
    if out.page:
        with located(run, warehouse, output) as (holder, name):
            holder.report(name, out.page)
            facts = holder.summary(name)
    elif _is_run(run, opened):
        facts = opened.summary(run)
    else:
        from tracewh.profiles import summary_of

        ingested, found = summary_of(run)
        _only_run(run, ingested, output)
        assert found
        facts = found
    columns = ("finding", "cost_ns", "cost_pct", "evidence", "advice")
    findings = Rows(columns, [[finding[column] for column in columns] for finding in facts["findings"]])
    out.result(blocks(facts), facts, findings)


def report(run: RunArgument, output: FileOption, warehouse: WarehouseOption = None) -> None:
    """Write a run's report as one HTML file.

    The report has the summary, a timeline, and tables of kernels, operators and memory. It needs no network, so you
    can send it to someone or keep it with a CI job.

    \b
    Example:
      tracewh report nightly-42 -o nightly-42.html
    """
    check_suffix(output, HTML, "it writes HTML, so end the name in .html, or use `tracewh summary -o` instead")
    with located(run, warehouse, output) as (opened, name):
        opened.report(name, output)
    say(f"wrote {output}")


def export(
    run: RunArgument,
    output: FileOption,
    warehouse: WarehouseOption = None,
    step: Annotated[int | None, typer.Option(metavar="N", help="Export only the step with this number.")] = None,
    rank: Annotated[int | None, typer.Option(metavar="R", help="Export only this rank.")] = None,
) -> None:
    """Export a run's timeline for Perfetto or a flame graph.

    The file is Chrome trace JSON, in which the events on the critical path are marked. If its name ends in .folded,
    it holds stacks for a flame graph instead. If the name ends in .gz, the file is compressed.

    \b
    Example:
      tracewh export nightly-42 --step 5 -o step5.json
    """
    check_suffix(output, "json", "end the name in .json for a timeline, or in .folded for a flame graph")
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
    with tracewh.temporary() as scratch:
        yield scratch, _only_run(target, scratch.ingest(target), output)


def _is_run(target: str, opened: Warehouse) -> bool:
    is_path = os.path.exists(target) or target == "-" or target.startswith(tuple(f"{s}://" for s in SCHEMES))
    return not is_path or target in opened.run_names()


def _only_run(target: str, ingested: IngestReport, output: Path | None) -> str:
    check_is_no_input(output, [target, *(trace.source for trace in ingested.added)])
    for line in (*refusal_lines(ingested), *unread_lines(ingested)):
        say(line)
    if not ingested.ok:
        raise typer.Exit(1)
    if not ingested.runs:
        raise tracewh.TracewhError(f"{target} holds no profile that tracewh reads")
    if len(ingested.runs) != 1:
        found = count_of(len(ingested.runs), "run")
        raise tracewh.TracewhError(
            f"{target} holds {found}, but this command needs exactly one; name a single profile, "
            "or run `tracewh ingest` first and then name a run"
        )
    return ingested.runs[0]
