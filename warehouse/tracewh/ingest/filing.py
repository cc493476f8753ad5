"""Decide what becomes of each staged capture: whether it goes in, in place of what, and in which run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from tracewh.derive.options import DeriveOptions
from tracewh.ingest.known import Known, keys_near
from tracewh.ingest.options import Options
from tracewh.ingest.plan import Job
from tracewh.ingest.report import Added, IngestReport, LeftOut, already_there
from tracewh.ingest.runs import RunNames, job_keys
from tracewh.ingest.worker import Outcome
from tracewh.store import pruned, said
from tracewh.store.entries import Entry, trace_key
from tracewh.store.manifest import Manifest

Capture = tuple[Job, Outcome]


class Filing:
    """Edits the manifest as it is made."""

    def __init__(
        self, manifest: Manifest, options: Options, captures: Sequence[Capture], locate: Callable[[str], Path]
    ) -> None:
        self.added: list[Added] = []
        self.skipped: list[LeftOut] = []
        self.refused: list[LeftOut] = []
        self.inherited: dict[str, DeriveOptions] = {}
        """By trace: the options that it has from the one it replaces, where it was derived with others."""
        self._manifest = manifest
        self._options = options
        self._filed: set[str] = set()
        new = [trace.entry for _, outcome in captures for trace in outcome.traces]
        near = (key for _, outcome in captures for key in keys_near(outcome.origin, outcome.prefixes))
        manifest.load([*near, *(key for e in new for key in (trace_key(e.trace_id), *job_keys(e)))])
        manifest.load([("digest", job.partner) for job, _ in captures if job.partner])
        manifest.load([("run", entry.run) for entry in manifest.before.values()])
        self._in_named_run = {(e.rank, e.format) for e in manifest.find("run", options.run)} if options.run else set()
        self._known = Known(manifest, locate)
        self._names = RunNames(manifest, new)
        if options.run is None:
            self._names.look_up([job.run_name(of_folder) for job, _ in captures for of_folder in (False, True)])
        for job, outcome in _ranks_by_time(captures):
            self._file(job, outcome)

    def add_to(self, report: IngestReport) -> None:
        report.added += self.added
        report.skipped += self.skipped
        report.refused += self.refused

    def _file(self, job: Job, outcome: Outcome) -> None:
        origin, options = outcome.origin, self._options
        same = self._known.whole("digest", origin.digest)
        if same and (not options.replace or origin.digest in self._filed):
            self.skipped.append(already_there(job.source, same, options))
            return
        covering = [] if options.reread else self._known.covering(origin)
        other_forms = [e for e in covering if options.replace and e.origin.identity and not origin.partial_bytes]
        if covering and not other_forms:
            self.skipped.append(already_there(job.source, covering, options, "this capture"))
            return
        self._filed.add(origin.digest)
        completed = [] if options.reread else self._known.completed_by(origin, outcome.prefixes, outcome.line_hashes)
        self._add(job, outcome, completed + other_forms)

    def _add(self, job: Job, outcome: Outcome, superseded: list[Entry]) -> None:
        same = {entry.trace_id: entry for entry in self._manifest.find("digest", outcome.origin.digest)}
        earlier = [*superseded, *same.values()]
        partner = self._partner(job)
        run = partner.run if partner else self._run(job, outcome.traces[0].entry, earlier)
        # A later reader may find fewer traces in the same file.
        dropped = earlier if self._options.replace else superseded
        filed = []
        for position, trace in enumerate(outcome.traces):
            stored = same.get(trace.entry.trace_id)
            was_removed = self._options.reread and not stored and position < max(e.origin.traces for e in earlier)
            if (stored and not self._options.replace) or was_removed:
                continue
            before = stored or next((e for e in superseded if e.trace_id == e.origin.trace_id(position)), None)
            entry = self._inheriting(replace(trace.entry, run=stored.run if stored else run), before, earlier)
            if partner and entry.run == partner.run:
                # A graph's capture is no rank of the job, and does not move the run in its history.
                entry = replace(entry, of_job=None, time=partner.time, time_source=partner.time_source)
            filed.append((_following(entry, before, superseded), trace.notes, bool(before)))
        if reason := self._edit(dropped, [entry for entry, _, _ in filed]):
            self.refused.append(LeftOut(job.source, reason))
            return
        for entry, notes, is_replacement in filed:
            self._names.add(entry)
            joined = not (earlier or partner) and (entry.rank, entry.format) in self._in_named_run
            self.added.append(Added(job.source, entry.run, entry.trace_id, entry.format, notes, is_replacement, joined))

    def _partner(self, job: Job) -> Entry | None:
        found = self._manifest.find("digest", job.partner) if job.partner else []
        return next((entry for entry in found if not entry.is_pruned), None)

    def _edit(self, dropped: list[Entry], new: list[Entry]) -> str | None:
        """Make this edit, or say why it may not be made."""

        def swap(out: list[Entry], into: list[Entry]) -> None:
            for entry in out:
                self._manifest.drop(entry)
            for entry in into:
                self._manifest.put(entry)

        swap(dropped, new)
        runs = {entry.run for entry in (*dropped, *new) if not self._names.is_fresh(entry.run)}
        if reason := pruned.refusal(self._manifest, runs):
            swap(new, dropped)
        return reason

    def _run(self, job: Job, entry: Entry, earlier: list[Entry]) -> str:
        # A cut-off copy that had lost its rank stood alone, and the whole trace joins its job.
        keeps_run = earlier and (earlier[0].rank == entry.rank or earlier[0].time_source == "given")
        chosen = self._options.run or (earlier[0].run if keeps_run else self._names.of_job(entry))
        chosen = chosen or (earlier[0].run if earlier else None)
        return chosen or self._names.fresh(job.run_name(of_folder=self._names.has_other_ranks(entry)))

    def _inheriting(self, entry: Entry, before: Entry | None, earlier: list[Entry]) -> Entry:
        """What a user said of a trace holds for its replacement, and for new traces of its capture."""
        options, entry = self._options, replace(entry, run=self._options.run or entry.run)
        if not earlier:
            return entry
        model = before or earlier[0]
        if (wanted := options.derive.over(model.options)) != entry.options:
            self.inherited[entry.trace_id] = wanted
        if options.reread or (model.time_source == "given" and not options.time):
            entry = replace(entry, time=model.time, time_source=model.time_source)
        if before and options.reread:
            return replace(entry, labels=before.labels, of_job=before.of_job)
        shared = {key: value for key, value in model.labels.items() if all(e.labels.get(key) == value for e in earlier)}
        labels = entry.labels | before.labels if before else shared | entry.labels
        return replace(entry, labels=labels | options.labels)


def _following(entry: Entry, before: Entry | None, superseded: list[Entry]) -> Entry:
    """It notes whose place it takes, and what was said of it anew, so that a copy of the warehouse can follow."""
    replaced = {trace_id for old in superseded for trace_id in (old.trace_id, *old.replaces)}
    replaced |= set(before.replaces if before else ())
    entry = replace(entry, replaces=sorted(replaced - {entry.trace_id}))
    return said.restated(before, entry) if before else entry


def _ranks_by_time(captures: Sequence[Capture]) -> list[Capture]:
    """A folder may hold several captures of each rank. In order of time, each capture's ranks are adjacent."""
    first: dict[str, int] = {}

    def key(position: int) -> tuple[int, datetime, int]:
        rank = captures[position][1].traces[0].entry.of_job
        if not rank or captures[position][0].partner:
            return position, datetime.min, position
        return first.setdefault(rank.job, position), rank.began or datetime.min, position

    return [captures[position] for position in sorted(range(len(captures)), key=key)]
