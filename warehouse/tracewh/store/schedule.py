"""Compute relations that build on each other, those that do not at the same time."""

from __future__ import annotations

import queue
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter

from tracewh.catalog import Relation
from tracewh.catalog.storage_sql import identifier
from tracewh.store.connection import Connection

Work = Callable[[Connection, str], None]
"""It makes the table of that name in the database `memory`, which all connections share."""


def sources_among(plan: list[Relation], names: set[str]) -> dict[str, set[str]]:
    """For each of these relations, the nearest of the others that it builds on."""
    nearest: dict[str, set[str]] = {}
    for relation in plan:
        is_read = relation.storage == "summary" and relation.name not in names
        direct = [] if is_read else [name for name in relation.depends_on if name in nearest]
        nearest[relation.name] = set().union(*({name} if name in names else nearest[name] for name in direct))
    return {name: sources for name, sources in nearest.items() if name in names}


def compute_all(connections: list[Connection], sources: Mapping[str, set[str]], work: Work) -> None:
    """What most others wait for comes first. A table goes when its last reader is done."""
    order, idle = TopologicalSorter(sources), queue.SimpleQueue[Connection]()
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
    ready, followers = list[str](), _longest_chains(sources)
    with ThreadPoolExecutor(len(connections)) as threads, connections[0].cursor() as cleaner:
        try:
            while order.is_active():
                ready = sorted([*ready, *order.get_ready()], key=followers.__getitem__)
                while ready and len(running) < len(connections):
                    running.add(threads.submit(run, ready.pop()))
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                for name in (future.result() for future in finished):
                    order.done(name)
                    for source in sources[name]:
                        readers[source] -= 1
                        if not readers[source]:
                            cleaner.execute(f"DROP TABLE IF EXISTS memory.{identifier(source)}")
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            for connection in connections:
                connection.interrupt()
            raise


def _longest_chains(sources: Mapping[str, set[str]]) -> dict[str, int]:
    """How many relations at most follow each, one after the other. Each is listed after its sources."""
    followers = dict.fromkeys(sources, 0)
    for name in reversed(list(sources)):
        for source in sources[name]:
            followers[source] = max(followers[source], followers[name] + 1)
    return followers
