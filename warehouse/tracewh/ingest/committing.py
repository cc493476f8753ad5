"""Summarise a batch of staged captures, and commit it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace as with_fields
from pathlib import Path

from msgspec.structs import replace

from tracewh.build import summarising
from tracewh.build.portions import fill_of, in_portions
from tracewh.errors import TracewhError
from tracewh.ingest import failures, pool
from tracewh.ingest.crew import Crew
from tracewh.ingest.filing import Capture, Filing
from tracewh.ingest.generation import Staged, Workshop, in_parallel
from tracewh.ingest.options import Options
from tracewh.ingest.report import IngestReport, LeftOut
from tracewh.store import log, pruned
from tracewh.store.adopting import adopt_whole
from tracewh.store.commit import commit
from tracewh.store.entries import OF_BATCH, Entry, by_run
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.store.tidy import tidy
from tracewh.store.trace_files import record_folder

LEAST_SHARE = 0.1
"""Of what can be computed at once: less is not worth a batch of its own, as each has a second or two of planning."""


def commit_batch(
    store: Store, workshop: Workshop, options: Options, crew: Crew, captures: Sequence[Capture], report: IngestReport
) -> None:
    """The filing is tried first, to learn which runs the batch holds whole. In the commit, it is only repeated."""
    locate = _folder_locator(store, workshop)
    try:
        captures = _prepared(store, workshop, options, captures, crew)
    except failures.OF_THE_COMMAND:
        raise
    except Exception as error:  # noqa: BLE001 - absurd figures or a fault of ours cost one capture, found by halving
        if half := len(captures) // 2:
            commit_batch(store, workshop, options, crew, captures[:half], report)
            commit_batch(store, workshop, options, crew, captures[half:], report)
        else:
            report.refused.append(LeftOut(captures[0][0].source, failures.reason_of_build(error)))
        return

    def file(manifest: Manifest) -> Filing:
        filing = Filing(manifest, options, captures, locate)
        if heirs := pruned.heirs(manifest):
            raise TracewhError(f"run {heirs[0][0].run} was changed during the ingest: ingest its files again")
        return filing

    done = commit(store, file, workshop.stage)
    done.result.add_to(report)
    tidy(store, done.thinned)


def _folder_locator(store: Store, workshop: Workshop) -> Callable[[str], Path]:
    """Of a trace's folder, which filing needs for its record alone."""
    return lambda folder: staged if (staged := workshop.stage / folder).exists() else record_folder(store, folder)


def _prepared(
    store: Store, workshop: Workshop, options: Options, captures: Sequence[Capture], crew: Crew
) -> list[Capture]:
    with log.held(store) as state:
        manifest = Manifest(state)
        filing = Filing(manifest, options, captures, _folder_locator(store, workshop))
        _hand_over_summaries(store, manifest)
        filed = {new.trace_id: new for _, new in manifest.edits() if new}
        inheriting = [replace(filed[t], options=wanted) for t, wanted in filing.inherited.items() if t in filed]
        tasks = [(entry, workshop.stage / entry.folder) for entry in inheriting]
        again = {staged.entry.trace_id: staged for staged in in_parallel(workshop.again, tasks)}
        entries = [again[trace_id].entry if trace_id in again else entry for trace_id, entry in filed.items()]
        runs = by_run(entries)
        manifest.load(("run", name) for name in runs)
        whole = [name for name, run in runs.items() if len(run) == len(manifest.find("run", name))]
    summarised = {entry.trace_id: entry for entry in _summarised(store, workshop, runs, set(whole), crew)}

    def renewed(trace: Staged) -> Staged:
        if not (entry := summarised.get(trace.entry.trace_id)):
            return trace
        made = {name: getattr(entry, name) for name in (*OF_BATCH, "details", "gen", "tables", "options")}
        return Staged(replace(trace.entry, **made), again.get(entry.trace_id, trace).notes)

    return [(job, with_fields(outcome, traces=list(map(renewed, outcome.traces)))) for job, outcome in captures]


def _hand_over_summaries(store: Store, manifest: Manifest) -> None:
    """While only some traces of a pruned run have their events back, one of the others keeps the run's summaries."""
    for holder, heir in pruned.heirs(manifest):
        with store.stage() as stage:
            run = [entry for entry in manifest.before.values() if entry.run == holder.run]
            adopt_whole(store, stage, run, pruned.handed_over(store, stage, holder, heir))


def _summarised(
    store: Store, workshop: Workshop, runs: dict[str, list[Entry]], whole: set[str], crew: Crew
) -> list[Entry]:
    """As a batch for each of the crew, if there is enough to share. A run stays together."""

    def summarise(entries: list[Entry]) -> list[Entry]:
        own = whole & {entry.run for entry in entries}
        return summarising.summarised(store, workshop.catalog, workshop.stage, entries, own, crew.compute)

    entries = [entry for run in runs.values() for entry in run]
    if crew.width == 1:
        return summarise(entries) if entries else []
    share = max(fill_of(len(entries), sum(entry.events for entry in entries)) / crew.width, LEAST_SHARE)
    with pool.threads(crew.width) as threads:
        return [entry for batch in threads.map(summarise, in_portions(runs.values(), share)) for entry in batch]
