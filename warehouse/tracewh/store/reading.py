"""Run read-only work against one state of a warehouse, while others may be writing to it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import duckdb

from tracewh.catalog import Catalog, Relation
from tracewh.catalog.storage_sql import has_file
from tracewh.errors import TracewhError
from tracewh.names import nearest
from tracewh.store import connection as db
from tracewh.store import log
from tracewh.store.layout import GoneError, Store
from tracewh.store.read_only import check_read_only

T = TypeVar("T")
ATTEMPTS = 4
MB_PER_THREAD = 280
Held = tuple[log.State, db.Connection, list[str]]
"""A state, a connection that is held to it, and the runs that lack summaries there."""


@dataclass(frozen=True)
class Scope:
    """What a piece of work reads. Only those files are looked for."""

    runs: Sequence[str] | None = None
    relations: Collection[str] | None = None
    must_exist: bool = True
    """Whether a run that is not there is an error, and not just no rows."""
    later: Collection[str] = ()
    """Relations that it reads only once it has narrowed itself to a few runs."""
    may_be_pruned: bool = False
    """Whether it makes do without the events of pruned runs."""

    def needed(self, catalog: Catalog) -> list[Relation]:
        return catalog.under(catalog.relations if self.relations is None else [*self.relations, *self.later])


@contextmanager
def session(store: Store, catalog: Catalog, scope: Scope) -> Iterator[db.Connection]:
    with narrowable(store, catalog, scope) as (connection, _):
        yield connection


@contextmanager
def narrowable(store: Store, catalog: Catalog, scope: Scope) -> Iterator[tuple[db.Connection, db.Narrow]]:
    """Summaries that the scope lacks are computed first: into the warehouse, or else into a temporary folder."""
    with ExitStack() as stack:
        store, connection = again_if_gone(lambda: _opened(stack, store, catalog, scope))

        def narrow(runs: Sequence[str]) -> None:
            db.keep_runs(connection, runs)
            db.name_files(connection, catalog, catalog.under(scope.later), store.paths)

        yield connection, narrow


def again_if_gone(work: Callable[[], T]) -> T:
    """A bucket has no locks, so a file may go after the state that names it was read. A newer state does without it."""
    for _ in range(ATTEMPTS - 1):
        with suppress(GoneError):
            return work()
    return work()


def _opened(stack: ExitStack, store: Store, catalog: Catalog, scope: Scope) -> tuple[Store, db.Connection]:
    state, connection, lacking = _caught_up(stack, store, catalog, scope)
    if lacking:
        from tracewh.store.catch_up import catch_up
        from tracewh.store.overlay import overlaid

        store = stack.enter_context(overlaid(store, state))
        catch_up(store, catalog, lacking, scope.needed(catalog))
        _, connection, _ = _held(stack, store, catalog, scope)
    _tell_of_pruned(connection, catalog, scope)
    db.name_files(connection, catalog, replace(scope, later=()).needed(catalog), store.paths)
    return store, connection


def _tell_of_pruned(connection: db.Connection, catalog: Catalog, scope: Scope) -> None:
    if scope.may_be_pruned or not any(relation.is_of_events for relation in scope.needed(catalog)):
        return
    pruned = [
        run for (run,) in connection.execute("SELECT DISTINCT run FROM _manifest WHERE is_pruned ORDER BY 1").fetchall()
    ]
    if pruned and scope.runs is not None:
        raise TracewhError(f"run {pruned[0]} was pruned: its events are gone, and only its summaries are kept")
    if pruned:
        logging.getLogger("tracewh").warning(
            "tracewh: the events of pruned runs are gone, so %d runs are left out", len(pruned)
        )


def repeated(store: Store, catalog: Catalog, scope: Scope, work: Callable[[db.Connection], T]) -> T:
    """Do `work` again, a few times at most, if a trace that it saw was replaced or removed meanwhile."""
    for _ in range(ATTEMPTS):
        head = log.current(store).head
        with session(store, catalog, scope) as connection:
            result = work(connection)
            if log.current(store).head == head or _generations(connection) <= _generations_now(store, catalog, scope):
                break
    return result


def frugally(store: Store, catalog: Catalog, scope: Scope, work: Callable[[db.Connection], T]) -> T:
    """Work on events spills what does not fit in a modest memory. If it cannot, it gets most of the machine's."""
    if any(relation.is_of_events for relation in scope.needed(catalog)):
        with suppress(duckdb.OutOfMemoryException), session(store, catalog, scope) as connection:
            db.limit_memory(connection, f"{MB_PER_THREAD} * greatest(current_setting('threads'), 2)")
            return work(connection)
    with session(store, catalog, scope) as connection:
        return work(connection)


def make_complete(store: Store, catalog: Catalog, scope: Scope) -> bool:
    """Store the summaries that the scope lacks, if that can be done. Returns whether it has them all."""
    with ExitStack() as stack:
        _, connection, lacking = _caught_up(stack, store, catalog, scope)
        if not lacking:
            _tell_of_pruned(connection, catalog, scope)
        return not lacking


def runs_lacking(connection: db.Connection, relations: Collection[Relation]) -> list[str]:
    """Those of the held manifest that lack a file of one of these."""
    stored = [relation for relation in relations if relation.stem]
    if not stored:
        return []
    flags = ", ".join(f"{has_file(relation)} AS has_{n}" for n, relation in enumerate(stored))
    tests = " AND ".join(f"bool_{'or' if r.is_run_summary else 'and'}(has_{n})" for n, r in enumerate(stored))
    query = f"""WITH flags AS MATERIALIZED (SELECT make, {flags} FROM _makes)
        SELECT run FROM _held JOIN flags USING (make) GROUP BY run HAVING NOT ({tests})"""
    return [run for (run,) in connection.execute(query).fetchall()]


def relation(connection: db.Connection, query: str, params: object = None) -> duckdb.DuckDBPyRelation:
    """The result of a user's query, which may only read."""
    check_read_only(connection, query)
    connection.execute("SET lock_configuration = true")  # some table functions turn on logs, which write files
    return connection.sql(query, params=params)


def no_such_run(run: str, known: Collection[str]) -> TracewhError:
    return TracewhError(f"there is no run {run}{nearest(run, known) or '; `tracewh runs` lists them'}")


def _caught_up(stack: ExitStack, store: Store, catalog: Catalog, scope: Scope) -> Held:
    held = _held(stack, store, catalog, scope)
    if not held[2] or not store.is_writable():
        return held
    # These bring Arrow with them, which most reads do without.
    from tracewh.store.catch_up import catch_up
    from tracewh.store.tidy import if_possible

    with if_possible():
        catch_up(store, catalog, held[2], scope.needed(catalog))
    return _held(stack, store, catalog, scope)


def _held(stack: ExitStack, store: Store, catalog: Catalog, scope: Scope) -> Held:
    state = stack.enter_context(log.held(store))
    connection = stack.enter_context(closing(db.connect(store, catalog)))
    db.hold(connection, store, catalog, state, scope.runs)
    if scope.runs and scope.must_exist:
        check_runs(connection, scope.runs)
    return state, connection, runs_lacking(connection, scope.needed(catalog))


def _generations(connection: db.Connection) -> set[tuple[str, int]]:
    return set(connection.execute("SELECT run, gen FROM _manifest").fetchall())


def _generations_now(store: Store, catalog: Catalog, scope: Scope) -> set[tuple[str, int]]:
    with session(store, catalog, Scope(scope.runs, (), must_exist=False)) as connection:
        return _generations(connection)


def check_runs(connection: db.Connection, runs: Sequence[str]) -> None:
    found = {run for (run,) in connection.execute("SELECT DISTINCT run FROM _manifest").fetchall()}
    for run in (run for run in runs if run not in found):
        known = connection.execute("SELECT DISTINCT run FROM warehouse._manifest").fetchall()
        raise no_such_run(run, [name for (name,) in known])
