"""A connection that outlives one question, for a process that answers many."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import duckdb

from tracewh.catalog import Catalog
from tracewh.sessions import reading
from tracewh.store import log
from tracewh.store.connection import Connection
from tracewh.store.interface import Store


def version_of(store: Store, catalog: Catalog) -> object:
    """It differs once a commit has been made, or the user's own views have changed."""
    return _version(log.current(store), catalog)


def _version(state: log.State, catalog: Catalog) -> object:
    return catalog.fingerprint, state.head, [state.present[span] for span in state.cover]


class KeptSession:
    """It sees the summaries of all runs, and no events. It is opened again whenever the warehouse has changed.

    Between questions it holds nothing, so `rm` frees its files as if it were not there.
    """

    def __init__(self, prepare: Callable[[Connection, Store, Catalog], None] | None = None) -> None:
        self._prepare, self._stack = prepare, ExitStack()
        self._open: tuple[object, Connection] | None = None

    @contextmanager
    def connection(self, store: Store, catalog: Catalog) -> Iterator[Connection]:
        with log.held(store) as state:
            if not self._open or self._open[0] != _version(state, catalog):
                self.close()
                summaries = [relation.name for relation in catalog.relations.values() if relation.is_batched]
                scope = reading.Scope(None, summaries, may_be_pruned=True)
                connection = reading.of_state(self._stack, store, catalog, scope, state)
                if self._prepare:
                    self._prepare(connection, store, catalog)
                self._open = _version(state, catalog), connection
            try:
                yield self._open[1]
            except (duckdb.IOException, duckdb.FatalException):  # a bucket's cache may have dropped a file meanwhile
                self.close()
                raise

    def close(self) -> None:
        self._open = None
        self._stack.close()
