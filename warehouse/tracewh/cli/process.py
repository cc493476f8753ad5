"""How the command's process uses memory, and how it ends."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import threading
from contextlib import suppress

from tracewh.limits import is_address_space_limited

M_ARENA_MAX = -8
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_stopped_by: list[int] = []


def tune_memory() -> None:
    # numpy is used for sorting, not algebra; its threads would only cost start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator keeps what it frees, which adds a sixth to the peak memory of an ingest.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports and parsing make many objects and few cycles, so most passes of the collector would be wasted.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if is_address_space_limited():  # glibc reserves 64 MB for each thread, which such a limit counts
        os.environ.setdefault("MALLOC_ARENA_MAX", "1")
        os.environ.setdefault("OMP_NUM_THREADS", "2")
        share_one_arena()


def share_one_arena() -> None:
    """Else glibc keeps what each thread has freed for that thread, which is two fifths of an ingest's peak."""
    import ctypes

    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def end_on_signals() -> None:
    """Asked to end, it unwinds as for Ctrl-C, so that temporary files go."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    heard, told = os.pipe()
    os.set_blocking(told, False)
    signal.set_wakeup_fd(told)
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
    threading.Thread(target=_stop_queries, args=[heard], daemon=True).start()


def _stop_queries(heard: int) -> None:
    """Python runs a signal's handler only once DuckDB returns, and not every query looks for signals."""
    while number := os.read(heard, 1):
        if number[0] in ENDINGS and (connections := sys.modules.get("tracewh.store.connection")):
            _stopped_by.append(number[0])
            connections.interrupt_all()


def exit_if_stopped() -> None:
    """An interrupted query looks like Ctrl-C, whichever signal it was."""
    if _stopped_by:
        sys.exit(128 + _stopped_by[0])
