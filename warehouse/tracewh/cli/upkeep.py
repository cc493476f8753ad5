"""Commands that look after a warehouse: `label`, `rm`, `prune`, `copy`, `refresh` and `verify`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

import tracewh
from tracewh.cli.common import (
    Format,
    FormatOption,
    RunsOption,
    StepsOption,
    WarehouseOption,
    WhereOption,
    filters,
    key_values,
    say,
)
from tracewh.cli.ingest import some
from tracewh.cli.output import Output, OutputOption
from tracewh.errors import UsageError
from tracewh.report.text import count_of, size

if TYPE_CHECKING:
    from tracewh.upkeep.copy_report import Copied
    from tracewh.upkeep.retention import Freed
    from tracewh.upkeep.verify import Verified

BEFORE = typer.Option(
    "--before",
    metavar="TIME",
    help="Select the runs from before a date, such as 2026-01-31, or older than an age, such as 90d.",
)
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Say what would be deleted, and change nothing.")]


def label(
    target: Annotated[str, typer.Argument(metavar="RUN", help="The name of a run, or the id of one trace.")],
    labels: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="The labels to set.")] = None,
    warehouse: WarehouseOption = None,
    unset: Annotated[list[str] | None, typer.Option(metavar="KEY", help="Remove this label. Repeatable.")] = None,
    time: Annotated[
        str | None, typer.Option(help="Set the time at which it ran, such as 2026-03-14T09:30 (UTC).")
    ] = None,
    rename: Annotated[
        str | None, typer.Option(metavar="NAME", help="Rename the run. No other run may have that name.")
    ] = None,
    move_to: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="Move the traces into this run, which is created if it does not exist."),
    ] = None,
) -> None:
    """Change the labels, time or name of a run.

    A label is a KEY=VALUE pair, such as a commit or a branch, by which --where selects runs in other commands.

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
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Names of runs, or ids of single traces.")
    ] = None,
    warehouse: WarehouseOption = None,
    before: Annotated[str | None, BEFORE] = None,
    where: WhereOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Remove runs or traces permanently.

    Either name them, or select them with --before and --where. The original profile files are not touched.

    \b
    Example:
      tracewh rm nightly-17 nightly-18
      tracewh rm --before 30d --where branch=pr --dry-run
    """
    if not (targets or where) and before is None:
        raise UsageError("nothing was selected for removal; name the runs, or select them with --before and --where")
    freed = tracewh.open(warehouse).remove(*targets or (), before=before, where=filters(where), dry_run=dry_run)
    _say_freed("would remove" if dry_run else "removed", freed, dry_run)


def prune(
    before: Annotated[str, BEFORE],
    warehouse: WarehouseOption = None,
    where: WhereOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Free space by deleting the events of old runs.

    Their summaries are kept, so `summary`, `diff`, `trend` and `check` still work on them. `whatif`, `export` and
    queries on single events no longer do.

    \b
    Example:
      tracewh prune --before 90d
    """
    freed = tracewh.open(warehouse).prune(before, where=filters(where), dry_run=dry_run)
    _say_freed("would prune" if dry_run else "pruned", freed, dry_run)


def copy(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="The warehouse to copy from.")],
    target: Annotated[
        str, typer.Argument(metavar="DEST", help="The warehouse to copy into. It is created if it does not exist.")
    ],
    where: WhereOption = None,
) -> None:
    """Copy runs from one warehouse into another.

    Use it to make a backup, to merge two warehouses, or to take a few runs to a laptop. Run it again to bring the
    copy up to date.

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
    run: RunsOption = None,
    where: WhereOption = None,
    step_pattern: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX",
            help="From now on, treat the CPU ranges whose whole name matches as the steps. "
            "An empty pattern removes the stored one.",
        ),
    ] = None,
    steps: StepsOption = None,
    reread: Annotated[
        bool, typer.Option("--reread", help="Also read the original profile files again, if they still exist.")
    ] = False,
) -> None:
    """Recompute stored results that are out of date.

    Run it after you upgrade tracewh or change your kernel rules. `tracewh show stale_traces` lists what is out of
    date. It works from the stored events, so it does not need the original profile files.

    \b
    Example:
      tracewh refresh
      tracewh refresh --run nightly-42 --step-pattern 'train_batch \\d+'
    """
    done = tracewh.open(warehouse).refresh(
        run=run, where=filters(where), step_pattern=step_pattern, steps=steps and steps.value, reread=reread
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
        bool,
        typer.Option("--set-aside", help="Repair what can be repaired, and move the traces that cannot to set_aside/."),
    ] = False,
    output: OutputOption = None,
    format: FormatOption = None,
) -> None:
    """Check the warehouse for damage.

    It checks that every file is there and matches its checksum, and that the stored summaries are correct.

    \b
    Example:
      tracewh verify --set-aside
    """
    from tracewh.report.rows import Rows

    opened = tracewh.open(warehouse)
    out = Output.chosen(opened, format, output)
    found = opened.verify(set_aside=set_aside)
    if found.problems or out.file or out.format != Format.table:
        blank = "" if out.format == Format.table else None
        cells = [(p.run or blank, p.trace_id or blank, p.problem) for p in found.problems]
        out.rows(Rows(("run", "trace_id", "problem"), cells))
    if found.not_recomputed:
        what = count_of(found.not_recomputed, "trace")
        say(f"{what} too large for TRACEWH_CACHE_GB: checked against checksums, but summaries not computed again")
    if found.ok:
        say(f"{count_of(found.traces, 'trace')} checked: all is well")
    elif set_aside:
        _say_repaired(found)
    else:
        is_lost = any(problem.is_lost for problem in found.problems)
        advice = "`tracewh verify --set-aside` keeps the others usable" if is_lost else "`tracewh refresh` repairs that"
        say(f"{count_of(len(found.problems), 'problem')} in {count_of(found.traces, 'trace')}; {advice}")
        if any(problem.is_lost and problem.run for problem in found.problems):
            say("first try `tracewh copy BACKUP WAREHOUSE` or `tracewh refresh --reread`, which lose nothing")
        raise typer.Exit(1)


def _say_repaired(found: Verified) -> None:
    for line in (*some([f"repaired {line}" for line in found.mended]), *(f"LOST     {line}" for line in found.lost)):
        say(line)
    for problem in found.remaining:
        say(f"remains  {problem.run or 'the warehouse'}: {problem.problem}")
    if found.remaining:
        raise typer.Exit(1)
    moved = f"{count_of(len(found.set_aside), 'damaged trace')} moved to set_aside/; " if found.set_aside else ""
    say(
        f"{moved}everything that is still in use is complete"
        if found.lost
        else "everything was repaired, and nothing was lost"
    )
