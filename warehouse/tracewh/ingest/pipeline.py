"""One ingest command, from paths to commits."""

from __future__ import annotations

import itertools
import logging
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from tracewh import native
from tracewh.build.catch_up import finish
from tracewh.build.portions import COMPUTED_AT_ONCE, fill_of
from tracewh.catalog import Catalog
from tracewh.derive.classes import KernelRules
from tracewh.errors import NotAProfileError, RefusedError, UnreadKindError
from tracewh.ingest import failures, graph_captures, lending
from tracewh.ingest.committing import LEAST_SHARE, commit_batch
from tracewh.ingest.crew import SPLIT_ABOVE_BYTES, Crew, Hire
from tracewh.ingest.filing import Capture
from tracewh.ingest.generation import Workshop
from tracewh.ingest.graph_captures import Replay
from tracewh.ingest.known import Known
from tracewh.ingest.options import Options
from tracewh.ingest.plan import Job, plan
from tracewh.ingest.remote import RemoteFiles
from tracewh.ingest.report import IngestReport, LeftOut, already_there
from tracewh.ingest.worker import Outcome, Settings, save_settings
from tracewh.location import as_given, bucket_url
from tracewh.sources.files import File, Unreadable, find_files
from tracewh.store import log
from tracewh.store.entries import storable_text
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.store.trace_files import record_folder

Progress = Callable[[int, int, str], None]
"""Captures done, captures in all, and the one that is awaited."""
Keep = Callable[[list[Capture], IngestReport], None]
"""Takes a batch of staged captures, and reports what became of them."""

BATCH_SECONDS = 60


def ingest(
    store: Store,
    catalog: Catalog,
    paths: Iterable[str | os.PathLike[str]],
    options: Options,
    hire: Hire,
    progress: Progress | None = None,
) -> IngestReport:
    with ExitStack() as stack:
        with store.stage() as stage:
            crew = stack.enter_context(hire(stage))
            workshop = Workshop(stage, catalog, KernelRules.load(store.root))
            command = Command(store, workshop, options, crew, partial(commit_batch, store, workshop, options, crew))
            command.read(command.find_jobs(paths), progress)
            command.pair_graph_captures()
            command.commit()
            command.copy_graph_captures()
            command.remember()
        arrived = Counter(trace.run for trace in command.report.added)
        _finish_runs(store, catalog, list(arrived), arrived, crew)
    return command.report


def _finish_runs(store: Store, catalog: Catalog, runs: list[str], arrived: Counter[str], crew: Crew) -> None:
    """Their traces are committed, so a run that cannot be summarised fails neither the others nor the command."""
    try:
        finish(store, catalog, runs, arrived, crew.compute)
    except failures.OF_THE_COMMAND:
        raise
    except Exception as error:
        if not runs:
            raise
        if half := len(runs) // 2:
            _finish_runs(store, catalog, runs[:half], arrived, crew)
            _finish_runs(store, catalog, runs[half:], arrived, crew)
        else:
            message = "tracewh: run %s is stored, but has no summaries: %s"
            logging.getLogger("tracewh").warning(message, runs[0], failures.reason_of_build(error))


def _only_captures(outcome: Outcome) -> bool:
    return bool(outcome.traces) and all(trace.only_captures for trace in outcome.traces)


class Command:
    def __init__(self, store: Store, workshop: Workshop, options: Options, crew: Crew, keep: Keep) -> None:
        self.store = store
        self.keep = keep
        self.crew = crew
        self.workshop = workshop
        self.options = options
        self.report = IngestReport()
        self.staged: list[Capture] = []
        self.repeats: list[tuple[Job, str]] = []
        """Captures that were not read, with their digests."""
        self.replays: list[Replay] = []
        self.stored: list[Replay] = []
        """The files that were skipped as known. A new capture beside one joins its run."""
        self.graph_captures: list[Capture] = []
        """Held back until all the traces that may replay their graphs are read."""
        self.found: set[PurePosixPath] = set()
        self.remotes: dict[str, RemoteFiles] = {}
        self.traces = self.events = 0
        self.last_commit = time.monotonic()

    def find_jobs(self, paths: Iterable[str | os.PathLike[str]]) -> list[Job]:
        """Also leaves the workers their settings."""
        files = []
        for found in self._found([os.fspath(path) for path in paths]):
            if isinstance(found, File):
                files.append(found)
            else:
                self._leave_out(storable_text(as_given(found.name)), found.error, found.named, [found.name])
        jobs = plan(files)
        self.found.update(file.name for file in files)
        with log.held(self.store) as state:
            manifest = Manifest(state)
            manifest.load([("partial", True), *(("stamp", job.stamp) for job in jobs)])
            known = Known(manifest, lambda folder: record_folder(self.store, folder))
            jobs = [job for job in jobs if self._is_new(job, known)]
            contents = manifest.whole_contents() if jobs and not self.options.replace else np.empty(0, np.int64)
            sizes = frozenset(entry.origin.partial_bytes for entry in manifest.find("partial", True))
        save_settings(self.workshop.stage, Settings(self.workshop, self.options, contents, sizes))
        return jobs

    def read(self, jobs: list[Job], progress: Progress | None) -> None:
        if sum(job.size for job in jobs) > SPLIT_ABOVE_BYTES and native.is_missing():
            logging.getLogger("tracewh").warning("tracewh: %s", native.SLOWER)
        with closing(self.crew.read(jobs)) as outcomes:
            for done, job in enumerate(jobs):
                if progress:
                    progress(done, len(jobs), job.source)
                self._receive(job, next(outcomes))
            next(outcomes, None)

    def _receive(self, job: Job, outcome: Outcome) -> None:
        if outcome.error:
            self._leave_out(job.source, outcome.error, job.is_named, [file.name for file in job.files])
            return
        self._note(job, outcome.origin.digest)
        if not outcome.traces:
            self.repeats.append((job, outcome.origin.digest))
        elif _only_captures(outcome) and not self.options.reread:
            self.graph_captures.append((job, outcome))
        else:
            if any(trace.launches_graphs for trace in outcome.traces):
                self.replays.append(Replay(job.name, job.is_named, outcome.traces[0].entry))
            self._stage(job, outcome)

    def _stage(self, job: Job, outcome: Outcome) -> None:
        if self._is_commit_due(job):
            self.commit()
        self.staged.append((job, outcome))
        self.traces += len(outcome.traces)
        self.events += sum(trace.entry.events for trace in outcome.traces)

    def pair_graph_captures(self) -> None:
        """Stage each capture of a graph for the run of the trace that replays it."""
        if not self.options.reread:
            self._read_captures_beside()
        for job, outcome in self.graph_captures:
            replays = self.replays + [stored for stored in self.stored if stored.name.parent in job.name.parents[:2]]
            partner = graph_captures.partner_of(job.name, job.is_named, outcome.traces[0].entry, replays)
            self._stage(replace(job, partner=partner.entry.origin.digest if partner else None), outcome)

    def _read_captures_beside(self) -> None:
        """Nobody asked for these files, so any that is no capture of a graph is left out without a word."""
        files = self._files_beside([replay for replay in self.replays if replay.is_named])
        self.graph_captures += self._captures_among(plan([file for file in files if file.name not in self.found]))

    def copy_graph_captures(self) -> None:
        """Give each further run of a server the captures that its first run has. All else is committed by now."""
        beside = {replay.name.parent: replay for replay in self.replays}
        jobs = {folder: plan(self._files_beside([replay])) for folder, replay in beside.items()}
        if not any(jobs.values()):
            return
        with log.held(self.store) as state:
            copies = lending.copies_for(self.replays, jobs, Manifest(state), bool(self.options.reread))
        for job, outcome in self._captures_among(copies):
            self._stage(job, outcome)
        self.commit()

    def _files_beside(self, replays: list[Replay]) -> list[File]:
        found = find_files(graph_captures.paths_beside(replays), self.workshop.stage)
        return [file for file in found if isinstance(file, File)]

    def _captures_among(self, jobs: list[Job]) -> list[Capture]:
        if not jobs:
            return []
        with closing(self.crew.read(jobs)) as outcomes:
            return [(job, outcome) for outcome, job in zip(outcomes, jobs) if _only_captures(outcome)]

    def commit(self) -> None:
        if self.repeats and not self.options.reread:
            self._report_repeats()
        if self.staged:
            self.keep(self.staged, self.report)
        self.staged, self.repeats, self.traces, self.events, self.last_commit = [], [], 0, 0, time.monotonic()

    def remember(self) -> None:
        for remote in self.remotes.values():
            with log.held(self.store) as state:
                remote.remember(Manifest(state))

    def _found(self, paths: list[str]) -> Iterator[File | Unreadable]:
        urls = {path: url for path in paths if (url := bucket_url(path))}
        yield from find_files([path for path in paths if path not in urls], self.workshop.stage)
        for url in urls.values():
            bucket = "/".join(url.split("/")[:3])
            remote = self.remotes[bucket] = self.remotes.get(bucket) or RemoteFiles(self.store, bucket)
            with log.held(self.store) as state:
                manifest = None if self.options.replace else Manifest(state)
                yield from remote.find(url, manifest, self.workshop.stage)
        seen = (source for remote in self.remotes.values() for source in remote.skipped)
        self.report.skipped += [LeftOut(source, "this capture is already in the warehouse") for source in seen]

    def _note(self, job: Job, digest: str) -> None:
        for remote in self.remotes.values():
            remote.note(job, digest)

    def _is_new(self, job: Job, known: Known) -> bool:
        twin = storable_text(f"it is another form of {job.name.name}")
        self.report.skipped += [LeftOut(storable_text(as_given(file.name)), twin) for file in job.twins]
        stored = [] if self.options.replace else known.whole("stamp", job.stamp)
        if stored:
            self.report.skipped.append(already_there(job.source, stored, self.options))
            self._note(job, stored[0].origin.digest)
            self.stored.append(Replay(job.name, job.is_named, stored[0]))
        return not stored

    def _report_repeats(self) -> None:
        with log.held(self.store) as state:
            manifest = Manifest(state)
            manifest.load(("digest", digest) for _, digest in self.repeats)
            for job, digest in self.repeats:
                if stored := manifest.find("digest", digest):
                    self.report.skipped.append(already_there(job.source, stored, self.options))
                else:
                    self.report.refused.append(LeftOut(job.source, "its copy was removed meanwhile; ingest it again"))

    def _is_commit_due(self, following: Job) -> bool:
        if not self.staged:
            return False
        last, outcome = self.staged[-1]
        # Ranks are sorted into runs together, so a folder of them is kept in one batch if it can be.
        if outcome.traces[0].entry.rank is not None and last.name.parent == following.name.parent:
            return self.traces >= 4 * COMPUTED_AT_ONCE
        late = time.monotonic() - self.last_commit > BATCH_SECONDS
        return late or fill_of(self.traces, self.events) >= max(self.crew.width * LEAST_SHARE, 1)

    def _leave_out(self, source: str, error: RefusedError, named: bool, names: list[PurePosixPath]) -> None:
        harmless = isinstance(error, NotAProfileError) and not named
        left_out = LeftOut(source, str(error), is_known_kind=isinstance(error, UnreadKindError))
        (self.report.passed_over if harmless else self.report.refused).append(left_out)
        for remote, name in itertools.product(self.remotes.values(), () if harmless else names):
            remote.note_failure(name)
