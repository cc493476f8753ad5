"""Compute relations that build on each other, those that do not at the same time."""

from __future__ import annotations

import queue
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter

from tracewh.catalog.storage_sql import identifier
from tracewh.store.connection import Connection
from tracewh.store.summary_plan import Plan

Work = Callable[[Connection, str], None]
"""It makes the table of that name in the database `memory`, which all connections share."""


def compute_all(connections: list[Connection], plan: Plan, work: Work) -> None:
    """Unless all is small, a table goes when its last reader is done."""
    sources = plan.sources
    order, idle = TopologicalSorter(plan.after), queue.SimpleQueue[Connection]()
    readers = {name: sum(name in own for own in sources.values()) for name in sources}
    for connection in connections:
        idle.put(connection)

    def run(name: str) -> str:
        connection = idle.get()
        try:
            work(connection, name)
        finally:
            idle.put(connection)
        return name

    order.prepare()
    running: set[Future[str]] = set()
    ready: list[str] = []
    with ThreadPoolExecutor(len(connections)) as threads, connections[0].cursor() as cleaner:
        try:
            while order.is_active():
                ready = sorted([*ready, *order.get_ready()], key=plan.urgency.__getitem__)
                while ready and len(running) < len(connections):
                    running.add(threads.submit(run, ready.pop()))
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                for name in (future.result() for future in finished):
                    order.done(name)
                    for source in sources[name]:
                        readers[source] -= 1
                        if not readers[source] and not plan.is_small:
                            cleaner.execute(f"DROP TABLE IF EXISTS memory.{identifier(source)}")
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            for connection in connections:
                connection.interrupt()
            raise
