"""The command `whatif`."""

from __future__ import annotations

from typing import Annotated

import typer

import tracewh
from tracewh.cli.analyse import RunArgument, located
from tracewh.cli.common import FormatOption, WarehouseOption
from tracewh.cli.output import Output, OutputOption

Texts = list[str] | None


def whatif(
    run: RunArgument,
    warehouse: WarehouseOption = None,
    kernel: Annotated[
        Texts,
        typer.Option(
            metavar="REGEX=F", help="Multiply by F the time of the kernels whose name matches, or that have this id."
        ),
    ] = None,
    classes: Annotated[
        Texts,
        typer.Option(
            "--class", metavar="NAME=F", help="Multiply by F the time of a class of kernels, such as communication."
        ),
    ] = None,
    ranges: Annotated[
        Texts,
        typer.Option(
            "--range",
            metavar="REGEX=F",
            help="Multiply by F the CPU time inside the operators and annotations whose name matches.",
        ),
    ] = None,
    host: Annotated[float | None, typer.Option(metavar="F", help="Multiply all the CPU time by F.")] = None,
    no_sync: Annotated[
        Texts,
        typer.Option(
            metavar="REGEX",
            help="Remove the synchronisations whose name matches, or that lie inside a range whose name matches.",
        ),
    ] = None,
    graphs: Annotated[bool, typer.Option("--graphs", help="Launch each step as one CUDA graph.")] = False,
    fix_rank: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Make this rank, a straggler, as fast as the others.")
    ] = None,
    fix: Annotated[
        Texts, typer.Option(metavar="FINDING", help="Fix this finding of `tracewh summary`, such as precision.")
    ] = None,
    gpu: Annotated[
        Texts, typer.Option(metavar="NAME", help="Predict the run on this GPU model. Repeat it to compare several.")
    ] = None,
    dtype: Annotated[
        str | None, typer.Option(metavar="TYPE", help="Run the matrix products in bf16, fp16, fp8 or tf32.")
    ] = None,
    ranks: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="Predict the run with N data-parallel ranks. Repeat it to compare several."),
    ] = None,
    output: OutputOption = None,
    format: FormatOption = None,
) -> None:
    """Predict the speed-up of a change before you make it.

    It simulates the recorded run with the change applied. F is a factor on a time, so 0.5 means twice as fast and 0
    removes the work. If you give several changes, they are applied together. If you give none, it ranks the fixes
    that would help most, and proposes an order for them.

    \b
    Example:
      tracewh whatif nightly-42
      tracewh whatif nightly-42 --kernel gemm=0.5 --range DataLoader=0
    """
    from tracewh.report.predictions import prediction_rows, whatif_blocks

    out = Output.chosen(tracewh.open(warehouse), format, output)
    with located(run, warehouse, output) as (opened, name):
        result = opened.whatif(
            name,
            kernels=kernel or (),
            classes=classes or (),
            ranges=ranges or (),
            host=host,
            no_sync=no_sync or (),
            graphs=graphs,
            fix_rank=fix_rank,
            fix=fix or (),
            gpu=gpu or (),
            dtype=dtype,
            ranks=ranks or (),
        )
    warnings = [*filter(None, [result.reason]), *result.warnings]
    out.result(whatif_blocks(result), result.to_dict(), prediction_rows(result), warnings)
    raise typer.Exit(result.exit_code)
