"""Read captures and compute their summaries on the workers. This process alone commits."""

from __future__ import annotations

import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from tracewh.build import batch
from tracewh.cluster.client import Cluster, connect
from tracewh.errors import RefusedError
from tracewh.ingest.crew import Crew, Hire
from tracewh.ingest.plan import Job
from tracewh.ingest.pool import DIED
from tracewh.ingest.worker import Outcome, Settings, load_settings, run_job, save_settings
from tracewh.store import disk
from tracewh.store.on_disk import DiskStore

SHIPPED_BYTES = 1 << 30
"""So much is on its way to the workers at a time."""
Parcel = dict[str, bytes]
"""Files by their names in a folder."""


def cluster_crew(address: str, is_shared: bool) -> Hire:
    """Unless the workers share the warehouse's file system, files are sent to them, and theirs come back."""

    @contextmanager
    def hire(stage: Path) -> Iterator[Crew]:
        with connect(address, stage if is_shared else None) as cluster:
            yield _ClusterCrew(cluster, stage, is_shared)

    return hire


class _ClusterCrew:
    def __init__(self, cluster: Cluster, stage: Path, is_shared: bool) -> None:
        self._cluster, self._stage, self._is_shared = cluster, stage, is_shared
        self.width = cluster.threads()

    def read(self, jobs: Sequence[Job]) -> Generator[Outcome, None, None]:
        if self._is_shared:
            return self._cluster.map(run_job, [(self._stage, job, 1) for job in jobs], _died)
        return self._read_shipped(jobs)

    def compute(self, task: batch.Task) -> None:
        """Here, if it needs files that only the bucket has, or is too much for a worker."""
        folders = [task.stage / entry.folder for entry in task.entries]
        made = None
        if self._is_shared or all(folder.is_dir() for folder in folders):
            # A worker may lack the user's own views, and the cache in which they were compiled.
            views = _packed(Path(task.catalog.directory), [Path(task.catalog.directory)])
            if self._is_shared:
                given = task, self._cluster.sent(views), None
            else:
                inputs = self._cluster.sent(_packed(task.stage, folders))
                given = replace(task, store=DiskStore(task.stage)), self._cluster.sent(views), inputs
            (made,) = self._cluster.map(_compute, [given], lambda: None, is_urgent=True)
        if made is None:
            batch.compute_here(task)
        else:
            _unpack(task.stage, made)

    def _read_shipped(self, jobs: Sequence[Job]) -> Generator[Outcome, None, None]:
        settings = self._cluster.shared_with_all(load_settings(self._stage))
        tasks: list[tuple[object, ...]] = []
        size = 0
        for job in jobs:
            tasks.append((settings, job, self._cluster.sent([file.path.read_bytes() for file in job.files])))
            size += sum(file.size for file in job.files)
            if size > SHIPPED_BYTES or job is jobs[-1]:
                for outcome, parcel in self._cluster.map(_run_shipped, tasks, lambda: (_died(), Parcel())):
                    _unpack(self._stage, parcel)
                    yield outcome
                tasks, size = [], 0


def _died() -> Outcome:
    return Outcome(error=RefusedError(DIED))


def _run_shipped(settings: Settings, job: Job, contents: list[bytes]) -> tuple[Outcome, Parcel]:
    with tempfile.TemporaryDirectory(prefix="tracewh-") as folder:
        stage = Path(folder)
        files = [replace(file, path=stage / f"source-{number}") for number, file in enumerate(job.files)]
        for file, content in zip(files, contents):
            file.path.write_bytes(content)
        save_settings(stage, replace(settings, workshop=replace(settings.workshop, stage=stage)))
        outcome = run_job(stage, replace(job, files=files), 1)
        return outcome, _packed(stage, (stage / trace.entry.folder for trace in outcome.traces))


def _compute(task: batch.Task, views: Parcel, inputs: Parcel | None) -> Parcel:
    """With `inputs`, in a stage of its own, whose new files it returns."""
    with tempfile.TemporaryDirectory(prefix="tracewh-") as folder:
        _unpack(directory := Path(folder, "views"), views, is_lasting=False)
        task = replace(task, catalog=msgspec.structs.replace(task.catalog, directory=str(directory)))
        if inputs is None:
            batch.compute_here(task)
            return {}
        _unpack(stage := Path(folder, "stage"), inputs, is_lasting=False)
        (out := stage / task.out.relative_to(task.stage)).mkdir(parents=True)
        batch.compute_here(replace(task, store=DiskStore(stage), stage=stage, out=out))
        return {name: content for name, content in _packed(stage, [stage]).items() if name not in inputs}


def _packed(root: Path, folders: Iterable[Path]) -> Parcel:
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in files}


def _unpack(root: Path, parcel: Parcel, is_lasting: bool = True) -> None:
    for name, content in parcel.items():
        disk.make_folder((root / name).parent)
        (disk.write if is_lasting else Path.write_bytes)(root / name, content)
