"""Commands that look after a warehouse: `label`, `rm`, `prune`, `copy`, `refresh` and `verify`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

import tracewh
from tracewh.cli.common import (
    Format,
    FormatOption,
    StepsOption,
    WarehouseOption,
    WhereOption,
    filters,
    key_values,
    print_rows,
    say,
)
from tracewh.cli.ingest import some
from tracewh.errors import UsageError
from tracewh.report.text import count_of, size

if TYPE_CHECKING:
    from tracewh.upkeep.copy_report import Copied
    from tracewh.upkeep.retention import Freed
    from tracewh.upkeep.verify import Verified

BEFORE = typer.Option("--before", metavar="TIME", help="The runs from before a date, or such as 90d.")
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")]


def label(
    target: Annotated[str, typer.Argument(metavar="RUN", help="A run, or a trace's id.")],
    labels: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Labels to set.")] = None,
    warehouse: WarehouseOption = None,
    unset: Annotated[list[str] | None, typer.Option(metavar="KEY", help="Remove this label; repeatable.")] = None,
    time: Annotated[str | None, typer.Option(help="When it ran.")] = None,
    rename: Annotated[str | None, typer.Option(metavar="NAME", help="Give the run a name that is free.")] = None,
    move_to: Annotated[str | None, typer.Option(metavar="RUN", help="Put the traces in this run, new or not.")] = None,
) -> None:
    """Label a run or a trace, set its time, rename it, or move it.

    \b
    Example:
      tracewh label nightly-42 commit=9f3c2e1 --rename baseline
      tracewh label 5be1c07a --move-to baseline
    """
    traces = tracewh.open(warehouse).label(
        target, key_values(labels), unset=unset or (), time=time, rename=rename, move_to=move_to
    )
    say(f"changed {count_of(len(traces), 'trace')}")


def rm(
    targets: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="Runs, or traces' ids.")] = None,
    warehouse: WarehouseOption = None,
    before: Annotated[str | None, BEFORE] = None,
    where: WhereOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Remove runs or traces for good.

    \b
    Example:
      tracewh rm nightly-17 nightly-18
      tracewh rm --before 30d --where branch=pr --dry-run
    """
    if not (targets or where) and before is None:
        raise UsageError("name the runs, or select them with --before and --where")
    freed = tracewh.open(warehouse).remove(*targets or (), before=before, where=filters(where), dry_run=dry_run)
    _say_freed("would remove" if dry_run else "removed", freed, dry_run)


def prune(
    before: Annotated[str, BEFORE],
    warehouse: WarehouseOption = None,
    where: WhereOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Drop the events of old runs, and keep their summaries.

    Trends, diffs and the gate still reach back to them.

    \b
    Example:
      tracewh prune --before 90d
    """
    freed = tracewh.open(warehouse).prune(before, where=filters(where), dry_run=dry_run)
    _say_freed("would prune" if dry_run else "pruned", freed, dry_run)


def copy(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="The warehouse to copy from.")],
    target: Annotated[str, typer.Argument(metavar="DEST", help="The one to copy into, new or not.")],
    where: WhereOption = None,
) -> None:
    """Copy runs from one warehouse into another.

    It backs up, merges, or takes a few runs to a laptop. Run it again to bring the copy up to date.

    \b
    Example:
      tracewh copy s3://team/wh laptop.wh --where model=bert
    """
    from tracewh.upkeep.copy_report import IncompleteCopyError

    try:
        _say_copied(tracewh.open(source).copy(target, where=filters(where)))
    except IncompleteCopyError as error:
        _say_copied(error.copied)
        raise typer.Exit(1) from None


def _say_copied(done: Copied) -> None:
    renamed = [f"renamed  {old} is {new} there, as another run has its name" for old, new in done.renamed.items()]
    for line in (*some(done.changes), *some(renamed), *(f"NOT COPIED  {line}" for line in done.not_copied)):
        say(line)
    rest = f"; {count_of(done.already_there, 'trace')} needed no copy" if done.already_there else ""
    say(f"copied {count_of(done.traces, 'trace')} of {count_of(len(done.runs), 'run')}{rest}")


def _say_freed(verb: str, freed: Freed, dry_run: bool) -> None:
    for line in some([f"{verb} {run}" for run in freed.runs]) if dry_run else ():
        say(line)
    traces, runs = count_of(len(freed.trace_ids), "trace"), count_of(len(freed.runs), "run")
    say(f"{verb} {traces} of {runs}, which frees {size(freed.bytes)}")


def refresh(
    warehouse: WarehouseOption = None,
    run: Annotated[list[str] | None, typer.Option("--run", metavar="RUN", help="Only this run; repeatable.")] = None,
    step_pattern: Annotated[
        str | None, typer.Option(metavar="REGEX", help="Find the steps by this pattern from now on; '' for none.")
    ] = None,
    steps: StepsOption = None,
    reread: Annotated[bool, typer.Option("--reread", help="Read the sources again, where they still are.")] = False,
) -> None:
    """Bring stored traces up to date, and rebuild summaries and views.

    It derives again whatever stale_traces lists, and needs no source file for that.

    \b
    Example:
      tracewh refresh
      tracewh refresh --run nightly-42 --step-pattern 'train_batch \\d+'
    """
    done = tracewh.open(warehouse).refresh(
        run=run, step_pattern=step_pattern, steps=steps and steps.value, reread=reread
    )
    for line in some([f"kept     {left.source}: not read again, as {left.reason}" for left in done.not_reread]):
        say(line)
    counts = {"read again": done.reread, "derived again": done.derived, "with new kernel classes": done.reclassified}
    parts = [f"{count:,} {what}" for what, count in counts.items() if count]
    say(", ".join([f"refreshed {count_of(done.traces, 'trace')}", *parts]))
    if done.relisted:
        say(f"{count_of(done.relisted, 'trace')} that the log had lost came back; check their runs and labels")


def verify(
    warehouse: WarehouseOption = None,
    set_aside: Annotated[
        bool, typer.Option("--set-aside", help="Move damaged traces to set_aside/, and mend the rest.")
    ] = False,
    format: FormatOption = Format.table,
) -> None:
    """Check files, checksums and summaries.

    Exit 1 means that there is damage, and that it is still there.

    \b
    Example:
      tracewh verify --set-aside
    """
    from tracewh.report.rows import Rows

    found = tracewh.open(warehouse).verify(set_aside=set_aside)
    if found.problems or format != Format.table:
        blank = "" if format == Format.table else None
        cells = [(p.run or blank, p.trace_id or blank, p.problem) for p in found.problems]
        print_rows(Rows(("run", "trace_id", "problem"), cells), format)
    if found.not_recomputed:
        what = count_of(found.not_recomputed, "trace")
        say(f"{what} too large for TRACEWH_CACHE_GB: checked against checksums, but summaries not computed again")
    if found.ok:
        say(f"{count_of(found.traces, 'trace')} checked: all is well")
    elif set_aside:
        _say_repaired(found)
    else:
        is_lost = any(problem.is_lost for problem in found.problems)
        advice = "`tracewh verify --set-aside` keeps the others usable" if is_lost else "`tracewh refresh` mends that"
        say(f"{count_of(len(found.problems), 'problem')} in {count_of(found.traces, 'trace')}; {advice}")
        if any(problem.is_lost and problem.run for problem in found.problems):
            say("first try `tracewh copy BACKUP WAREHOUSE` or `tracewh refresh --reread`, which lose nothing")
        raise typer.Exit(1)


def _say_repaired(found: Verified) -> None:
    for line in (*some([f"mended   {line}" for line in found.mended]), *(f"LOST     {line}" for line in found.lost)):
        say(line)
    for problem in found.remaining:
        say(f"remains  {problem.run or 'the warehouse'}: {problem.problem}")
    if found.remaining:
        raise typer.Exit(1)
    moved = f"{count_of(len(found.set_aside), 'damaged trace')} moved to set_aside/; " if found.set_aside else ""
    say(f"{moved}whatever is still in use is whole" if found.lost else "all is mended, and nothing was lost")
