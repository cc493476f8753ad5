"""Run tasks on a scheduler's workers, and fail promptly where waiting would not help."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from tracewh.errors import TracewhError, UsageError

T = TypeVar("T")
CONNECT_SECONDS = 5
WORKERLESS_SECONDS = 30


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address

    def threads(self) -> int:
        """Waits a while for a first worker, which a batch system may be starting."""
        deadline = time.monotonic() + WORKERLESS_SECONDS
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() > deadline:
                raise TracewhError(f"the scheduler at {self._address} has no workers: start some with `dask worker`")
            time.sleep(0.2)
        return threads

    def check_workers(self, shared: Path | None) -> None:
        self.threads()
        answers = self._client.run(_describe_worker, str(shared or "/"), on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, OSError):  # it has just left
                continue
            if isinstance(answer, Exception) or answer[0] != _describe_worker(str(shared))[0]:
                raise TracewhError(f"the worker {worker} lacks this version of tracewh: install the same everywhere")
            if not answer[1]:
                raise TracewhError(f"the worker {worker} cannot see {shared}: it must be on a shared file system")

    def sent(self, value: Any) -> Any:
        """It stands for the value in a task, and keeps it out of the scheduler's graph."""
        return self._client.scatter([value], hash=False)[0]

    def shared_with_all(self, value: Any) -> Any:
        return self._client.scatter([value], hash=False, broadcast=True)[0]

    def map(
        self,
        function: Callable[..., T],
        tasks: Sequence[tuple[Any, ...]],
        if_died: Callable[[], T],
        is_urgent: bool = False,
    ) -> Generator[T, None, None]:
        """Results in order. The scheduler repeats the task of a worker that dies, a few times."""
        from distributed import KilledWorker

        futures = self._client.map(function, *zip(*tasks), pure=False, priority=int(is_urgent))[::-1] if tasks else []
        while futures:
            try:
                yield self._result(futures.pop())
            except KilledWorker:
                yield if_died()

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=2)
            except TimeoutError:
                self.threads()


@contextmanager
def connect(address: str, shared: Path | None) -> Iterator[Cluster]:
    """`shared` is a path that every worker must see."""
    try:
        import distributed
    except ImportError:
        raise TracewhError(
            "--scheduler needs Dask, which is not installed; run pip install '.[cluster]' in tracewh's folder"
        ) from None
    from concurrent.futures import CancelledError

    from distributed.comm import CommClosedError

    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise TracewhError(
            f"no Dask scheduler answers at {address}; check the address and that it is running"
        ) from None
    except (ValueError, AssertionError):
        raise UsageError(f"{address!r} is not a scheduler's address: write tcp://HOST:PORT") from None
    try:
        cluster = Cluster(client, address)
        cluster.check_workers(shared)
        yield cluster
    except (CancelledError, CommClosedError):
        raise TracewhError(
            f"the scheduler at {address} went away; finished work is kept, so run the command again"
        ) from None
    finally:
        client.close()


def _describe_worker(shared: str) -> tuple[str, bool]:
    from tracewh.catalog.cache import builtin_digest

    return builtin_digest(), os.path.exists(shared)
