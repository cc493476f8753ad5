"""Spread work over this machine's processes, and survive one of them dying."""

from __future__ import annotations

import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from tracewh.errors import RefusedError
from tracewh.sources.json_array import Mapper

T = TypeVar("T")
DIED = "the process that was reading it died, perhaps for lack of memory"
AHEAD_PER_PROCESS = 3
MOST_THREADS = 4


@contextmanager
def mapper(processes: int) -> Iterator[Mapper]:
    """An ordered `map` for the parts of one capture. It runs only a little ahead of its reader."""
    if processes < 2 or multiprocessing.current_process().daemon:
        yield map
        return
    with _pool(processes) as executor:
        try:
            yield partial(_spread, executor, processes * AHEAD_PER_PROCESS)
        except BrokenProcessPool:
            raise RefusedError(DIED) from None


@contextmanager
def thread_mapper(cores: int) -> Iterator[Mapper]:
    """The same in threads, which spares sending the results. The interpreter's lock leaves no work for many."""
    if cores < 2:
        yield map
        return
    with threads(count := min(cores, MOST_THREADS)) as executor:
        yield partial(_spread, executor, count + 1)


@contextmanager
def threads(count: int) -> Iterator[Executor]:
    executor = ThreadPoolExecutor(count)
    try:
        yield executor
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def _spread(executor: Executor, ahead: int, function: Callable[[Any], T], items: Iterable[Any], /) -> Iterator[T]:
    futures = (_submit(executor, function, item) for item in items)
    pending = deque(itertools.islice(futures, ahead))
    while pending:
        pending.extend(itertools.islice(futures, 1))
        yield pending.popleft().result()


def run_all(
    function: Callable[..., T], tasks: Sequence[tuple[Any, ...]], order: Sequence[int], processes: int, if_died: T
) -> Iterator[T]:
    """Results in the order of `tasks`, which are started in the order of `order`."""
    if processes < 2 or len(tasks) < 2:
        yield from itertools.starmap(function, tasks)
        return
    results: dict[int, T] = {}
    delivered = 0
    while delivered < len(tasks):
        waiting = [index for index in order if index >= delivered and index not in results]
        futures: dict[int, Future[T]] = {}
        try:
            with _pool(min(processes, max(len(waiting), 1))) as executor:
                futures.update((index, _submit(executor, function, *tasks[index])) for index in waiting)
                while delivered < len(tasks):
                    yield results.pop(delivered) if delivered in results else futures[delivered].result()
                    futures.pop(delivered, None)
                    delivered += 1
        except BrokenProcessPool:
            results |= {
                i: f.result() for i, f in futures.items() if f.done() and not f.cancelled() and not f.exception()
            }
            # The one that died is among the first that did not finish. Each is tried alone.
            for index in [i for i in waiting if i >= delivered and i not in results][:processes]:
                results[index] = _alone(function, tasks[index], if_died)


def _alone(function: Callable[..., T], task: tuple[Any, ...], if_died: T) -> T:
    try:
        with _pool(1) as executor:
            return _submit(executor, function, *task).result()
    except BrokenProcessPool:
        return if_died


@contextmanager
def _pool(processes: int) -> Iterator[ProcessPoolExecutor]:
    # Forking saves each process a quarter of a second of imports, and needs no guard in a user's script.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    executor = ProcessPoolExecutor(processes, context, _follow, (os.getpid(),))
    try:
        yield executor
    except BaseException:
        for process in list((executor._processes or {}).values()):  # public only from Python 3.14 on
            process.kill()
        raise
    finally:
        executor.shutdown(cancel_futures=True)


def _submit(executor: Executor, function: Callable[..., T], *arguments: Any) -> Future[T]:
    with warnings.catch_warnings():
        # Arrow's threads are safe across a fork, and workers never use DuckDB's.
        warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
        return executor.submit(function, *arguments)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it is gone."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
