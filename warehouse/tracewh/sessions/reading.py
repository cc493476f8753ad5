"""Run read-only work against one state of a warehouse, while others may be writing to it."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import duckdb

from tracewh.catalog import Catalog, Relation
from tracewh.catalog.storage_sql import has_file
from tracewh.errors import TracewhError
from tracewh.names import nearest
from tracewh.separable import syntax
from tracewh.sessions.read_only import check_read_only
from tracewh.store import checked, log
from tracewh.store import connection as db
from tracewh.store.interface import GoneError, Store

T = TypeVar("T")
ATTEMPTS = 4
MB_PER_THREAD = 280
COMPARING_MACRO = re.compile(
    r"diff_(calls|classes|counters|idle|kernels|launches|memory|metrics|operators|phase|shapes)"
)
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
    is_by_labels: bool = False
    """Whether labels selected the runs. What such a run lacks is a warning, and for a named run an error."""

    @property
    def names_runs(self) -> bool:
        return self.runs is not None and not self.is_by_labels

    def needed(self, catalog: Catalog) -> list[Relation]:
        names = [*catalog.relations] if self.relations is None else [*self.relations, *self.later]
        needed = catalog.under(names)
        # Details that depend on the whole run are brought up to date together with its findings.
        return catalog.under([*names, "findings"]) if any(r.is_run_detail for r in needed) else needed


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
            db.name_files(connection, catalog, catalog.under(scope.later), partial(checked.for_queries, store))

        yield connection, narrow


def again_if_gone(work: Callable[[], T]) -> T:
    """A bucket has no locks, so a file may go after the state that names it was read. A newer state does without it."""
    for _ in range(ATTEMPTS - 1):
        with suppress(GoneError):
            return work()
    return work()


def _opened(stack: ExitStack, store: Store, catalog: Catalog, scope: Scope) -> tuple[Store, db.Connection]:
    return _completed(stack, store, catalog, scope, _caught_up(stack, store, catalog, scope))


def of_state(stack: ExitStack, store: Store, catalog: Catalog, scope: Scope, state: log.State) -> db.Connection:
    """For a caller that holds the state itself. Nothing is written to the warehouse."""
    return _completed(stack, store, catalog, scope, _connected(stack, store, catalog, scope, state))[1]


def _completed(
    stack: ExitStack, store: Store, catalog: Catalog, scope: Scope, held: Held
) -> tuple[Store, db.Connection]:
    state, connection, lacking = held
    if lacking:
        from tracewh.build.catch_up import catch_up
        from tracewh.sessions.overlay import overlaid

        store = stack.enter_context(overlaid(store, state))
        catch_up(store, catalog, lacking, scope.needed(catalog))
        _, connection, _ = _held(stack, store, catalog, scope)
    _tell_of_pruned(connection, catalog, scope)
    tell_of_lost(connection, catalog, scope)
    db.name_files(connection, catalog, replace(scope, later=()).needed(catalog), partial(checked.for_queries, store))
    return store, connection


def _tell_of_pruned(connection: db.Connection, catalog: Catalog, scope: Scope) -> None:
    if scope.may_be_pruned or not any(relation.is_of_events for relation in scope.needed(catalog)):
        return
    pruned = [
        run for (run,) in connection.execute("SELECT DISTINCT run FROM _manifest WHERE is_pruned ORDER BY 1").fetchall()
    ]
    if pruned and scope.names_runs:
        raise TracewhError(
            f"run {pruned[0]} was pruned: its events are gone, and only its summaries are kept. "
            "To get the events back, run `tracewh ingest --replace` on its files"
        )
    if pruned:
        logging.getLogger("tracewh").warning(
            "tracewh: the events of pruned runs are gone, so %d runs are left out", len(pruned)
        )


def tell_of_lost(connection: db.Connection, catalog: Catalog, scope: Scope) -> None:
    """No rows would pass for an answer. Work that makes do with pruned runs shows their caveats instead."""
    if scope.may_be_pruned:
        return
    needed = {relation.family: relation.name for relation in scope.needed(catalog)}
    damaged = connection.execute(
        "SELECT DISTINCT run, lost FROM _manifest WHERE trim(lost) <> '' ORDER BY 1"
    ).fetchall()
    lost = {run: names for run, text in damaged if (names := [needed[f] for f in text.split() if f in needed])}
    if not lost:
        return
    run, names = next(iter(lost.items()))
    message = f"run {run} lost its {', '.join(names)} to damage after it was pruned"
    if scope.names_runs and "caveats" not in needed:  # which is where the loss is told
        raise TracewhError(f"{message}; `tracewh copy` from a backup brings that back")
    others = f", and so did {len(lost) - 1} more" if len(lost) > 1 else ""
    logging.getLogger("tracewh").warning("tracewh: %s", repr(message + others)[1:-1])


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


def is_complete(store: Store, catalog: Catalog, scope: Scope) -> bool:
    """Whether all summaries of the scope are stored."""
    with ExitStack() as stack:
        return not _held(stack, store, catalog, scope)[2]


def make_complete(store: Store, catalog: Catalog, scope: Scope) -> bool:
    """Store the summaries that the scope lacks, if that can be done. Returns whether it has them all."""
    with ExitStack() as stack:
        _, connection, lacking = _caught_up(stack, store, catalog, scope)
        if not lacking:
            _tell_of_pruned(connection, catalog, scope)
            tell_of_lost(connection, catalog, scope)
        if not lacking and scope.relations is not None:
            summaries = [relation for relation in scope.needed(catalog) if relation.is_batched]
            db.located_files(connection, summaries, partial(checked.for_queries, store))
        return not lacking


def runs_lacking(connection: db.Connection, relations: Collection[Relation]) -> list[str]:
    """Those of the held manifest that lack a file of one of these."""
    batched = [relation for relation in relations if relation.is_batched]
    details = [f"is_pruned OR {has_file(relation)}" for relation in relations if relation.storage == "detail"]
    if not batched and not details:
        return []
    flags = "".join(f", {has_file(relation)} AS has_{n}" for n, relation in enumerate(batched))
    tests = [f"bool_{'or' if r.is_run_summary else 'and'}(has_{n})" for n, r in enumerate(batched)]
    tests += [f"bool_and(coalesce({test}, false))" for test in details]
    query = f"""WITH flags AS MATERIALIZED (SELECT make{flags} FROM _makes)
        SELECT run FROM _held JOIN flags USING (make) GROUP BY run HAVING NOT ({" AND ".join(tests)})"""
    return [run for (run,) in connection.execute(query).fetchall()]


def relation(connection: db.Connection, query: str, params: object = None) -> duckdb.DuckDBPyRelation:
    """The result of a user's query, which may only read."""
    check_read_only(connection, query)
    check_compared_runs(connection, query)
    if not connection.execute("SELECT current_setting('lock_configuration')").fetchall()[0][0]:
        connection.execute("SET allowed_configs = ['python_enable_replacements']")
        connection.execute("SET lock_configuration = true")  # some table functions turn on logs, which write files
    # This module's variables must not pass for tables. The caller's may, in a further query on the result.
    connection.execute("SET python_enable_replacements = false")
    result = connection.sql(query, params=params)
    connection.execute("SET python_enable_replacements = true")
    return result


def check_compared_runs(connection: db.Connection, query: str) -> None:
    """Compared with a mistyped run, every kernel would seem to be gone. The macros take their two runs first."""
    if not COMPARING_MACRO.search(query.lower()):
        return
    calls = (node["function"] for node in syntax.nodes(syntax.parse(query)) if node.get("type") == "TABLE_FUNCTION")
    for call in (call for call in calls if COMPARING_MACRO.fullmatch(call.get("function_name", "").lower())):
        texts = [syntax.string_literal(argument["expression"]) for argument in call["arguments"][:2]]
        check_runs(connection, [text for text in texts if text is not None])


def no_such_run(run: str, known: Collection[str]) -> TracewhError:
    return TracewhError(f"there is no run {run}{nearest(run, known) or '; `tracewh runs` lists them'}")


def _caught_up(stack: ExitStack, store: Store, catalog: Catalog, scope: Scope) -> Held:
    held = _held(stack, store, catalog, scope)
    if not held[2] or store.refusal():
        return held
    # These bring Arrow with them, which most reads do without.
    from tracewh.build.catch_up import catch_up
    from tracewh.store.tidy import if_possible

    with if_possible():
        catch_up(store, catalog, held[2], scope.needed(catalog))
    return _held(stack, store, catalog, scope)


def _held(stack: ExitStack, store: Store, catalog: Catalog, scope: Scope) -> Held:
    return _connected(stack, store, catalog, scope, stack.enter_context(log.held(store)))


def _connected(stack: ExitStack, store: Store, catalog: Catalog, scope: Scope, state: log.State) -> Held:
    connection = stack.enter_context(closing(db.connect(store, catalog)))
    db.hold(connection, catalog, state, scope.runs)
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
