"""Who reads an ingest's captures and computes their summaries. Only the command itself commits."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Protocol

from tracewh.build import batch
from tracewh.errors import RefusedError
from tracewh.ingest import pool
from tracewh.ingest.plan import Job
from tracewh.ingest.resources import usable_processes
from tracewh.ingest.worker import Outcome, run_job

SPLIT_ABOVE_BYTES = 16 << 20


class Crew(Protocol):
    width: int
    """How many batches it can summarise at a time."""

    def read(self, jobs: Sequence[Job]) -> Generator[Outcome, None, None]:
        """In their order."""

    def compute(self, task: batch.Task) -> None:
        """Like `batch.compute_here`. It may be called from several threads."""


Hire = Callable[[Path], AbstractContextManager[Crew]]
"""For the work in a stage."""


class LocalCrew:
    width = 1

    def __init__(self, stage: Path, processes: int) -> None:
        self._stage, self._processes = stage, processes

    def read(self, jobs: Sequence[Job]) -> Generator[Outcome, None, None]:
        # A capture that is more than one process's share of the work gets cores of its own.
        total, processes = sum(job.size for job in jobs), self._processes
        shares = [-(-processes * job.size // total) if job.size > SPLIT_ABOVE_BYTES else 1 for job in jobs]
        tasks = [(self._stage, job, share) for job, share in zip(jobs, shares)]
        large_first = sorted(range(len(jobs)), key=lambda index: -shares[index])
        yield from pool.run_all(run_job, tasks, large_first, processes, Outcome(error=RefusedError(pool.DIED)))

    def compute(self, task: batch.Task) -> None:
        batch.compute_here(task)


def local_crew(jobs_wanted: int | None) -> Hire:
    processes = min(jobs_wanted or os.cpu_count() or 1, usable_processes())
    return lambda stage: nullcontext(LocalCrew(stage, processes))
