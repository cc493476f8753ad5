"""Answer calls in a process of their own, which can be ended whatever it is doing.

DuckDB's own limits do not cover all its memory, and some of its functions cannot be interrupted.
"""

from __future__ import annotations

import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from tracewh.errors import TracewhError

OUT_OF_MEMORY = 86
"""The exit code of a worker that passed its limit."""


@dataclass(frozen=True)
class Limits:
    seconds: float
    megabytes: int | None
    advice: str
    """What to do about a call that passes them."""


@dataclass
class _Running:
    process: BaseProcess
    pipe: Connection
    scratch: tempfile.TemporaryDirectory[str]

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid or 0, signal.SIGKILL)  # with the processes that read profiles for it
        self.process.kill()


class Worker:
    """Calls the methods of the object that `make` returns, one at a time. A process that has ended is replaced."""

    def __init__(self, make: Callable[[], object], limits: Limits) -> None:
        self._make, self._limits = make, limits
        self._lock = threading.Lock()
        self._running: _Running | None = None

    def start(self) -> _Running:
        if self._running and not self._running.process.is_alive():
            self.stop()
        if not self._running:
            context, scratch = multiprocessing.get_context("spawn"), tempfile.TemporaryDirectory(prefix="tracewh-")
            own, other = context.Pipe()
            process = context.Process(target=_serve, args=(self._make, other, scratch.name, self._limits.megabytes))
            process.start()
            other.close()
            self._running = _Running(process, own, scratch)
        return self._running

    def call(self, method: str, **arguments: Any) -> str:
        with self._lock:
            running, limits = self.start(), self._limits
            try:
                running.pipe.send((method, arguments))
                if running.pipe.poll(limits.seconds):
                    text, is_error = running.pipe.recv()
                    if is_error:
                        raise TracewhError(text)
                    return str(text)
                failure = f"it was stopped after {limits.seconds:g} seconds. {limits.advice}"
            except (EOFError, OSError):
                running.process.join(5)
                if running.process.exitcode == OUT_OF_MEMORY:
                    failure = f"it needed more than {limits.megabytes:,} MB of memory. {limits.advice}"
                else:
                    failure = "tracewh failed unexpectedly; the server's log has the details. Other calls still work."
            self.stop()
            raise TracewhError(failure)

    def interrupt(self) -> None:
        """Like `stop`, from another thread than that of the call at hand, which then fails."""
        while not self._lock.acquire(timeout=0.01):
            if running := self._running:
                running.kill()
        try:
            self.stop()
        finally:
            self._lock.release()

    def stop(self) -> None:
        if running := self._running:
            self._running = None
            running.kill()
            running.process.join()
            running.pipe.close()
            running.scratch.cleanup()


def _serve(make: Callable[[], object], pipe: Connection, scratch: str, megabytes: int | None) -> None:
    os.setpgid(0, 0)
    # Standard input and output belong to the protocol.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    tempfile.tempdir = os.environ["TMPDIR"] = scratch
    threading.Thread(target=_watch, args=[megabytes, os.getppid()], daemon=True).start()
    answerer = make()
    with suppress(EOFError):
        while True:
            method, arguments = pipe.recv()
            try:
                pipe.send((getattr(answerer, method)(**arguments), False))
            except TracewhError as error:
                pipe.send((str(error), True))


def _watch(megabytes: int | None, server: int) -> None:
    per_megabyte = 1 << 20 if sys.platform == "darwin" else 1 << 10
    while os.getppid() == server:
        if megabytes and resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / per_megabyte > megabytes:
            os._exit(OUT_OF_MEMORY)
        time.sleep(0.02 if megabytes else 1)
    os._exit(1)
