"""Run a query on a share of the runs on each worker, and gather the parts."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import duckdb
import pyarrow as pa

from tracewh.catalog import Catalog
from tracewh.catalog.storage_sql import identifier
from tracewh.cluster.client import connect
from tracewh.cluster.plan import plan
from tracewh.errors import QueryError
from tracewh.separable.aggregates import aggregates
from tracewh.separable.prover import NotSeparableError
from tracewh.sessions import reading
from tracewh.store import layout
from tracewh.store.connection import Connection
from tracewh.store.interface import Store
from tracewh.store.locating import store_at
from tracewh.store.on_disk import DiskStore
from tracewh.user_sql.scope import scope_of

PARTS_PER_THREAD = 3
MOST_RUNS_IN_PART = 500
LOST_IN_ARROW = re.compile(r"\b(?:BIT|BIGNUM|GEOMETRY|TIME WITH|UHUGEINT|UNION|VARIANT)\b")


def spread(
    store: Store,
    catalog: Catalog,
    connection: Connection,
    query: str,
    params: Any,
    address: str,
    notify: Callable[[str], None] | None,
) -> duckdb.DuckDBPyRelation:
    local = reading.relation(connection, query, params)
    with connect(address, store.root if isinstance(store, DiskStore) else None) as cluster:
        try:
            if params:
                raise NotSeparableError("it has parameters")
            if any(LOST_IN_ARROW.search(str(kind)) for kind in local.types):
                raise NotSeparableError("one of its columns has a type that Arrow cannot carry")
            steps = plan(query, local.columns, catalog, aggregates(connection))
        except NotSeparableError as reason:
            if notify:
                notify(f"the query runs here and not on the cluster, as {reason}")
            return local
        runs = [run for (run,) in connection.execute("SELECT run FROM runs ORDER BY run").fetchall()]
        size = max(min(-(-len(runs) // (PARTS_PER_THREAD * cluster.threads())), MOST_RUNS_IN_PART), 1)
        tasks = [(store.location, steps.part, runs[start : start + size]) for start in range(0, len(runs), size)]
        parts = list(cluster.map(_run_part, tasks, _died))
    if not parts:
        return local
    connection.register("gathered_parts", pa.concat_tables(parts))
    columns = (
        f"#{i + 1}::{kind} AS {identifier(name)}" for i, (name, kind) in enumerate(zip(local.columns, local.types))
    )
    return connection.sql(f"SELECT {', '.join(columns)} FROM gathered_parts {steps.ending}")


def _run_part(location: str, query: str, runs: list[str]) -> pa.Table:
    store = store_at(location)
    layout.format_of(store)
    catalog = layout.load_catalog(store)
    scope = reading.Scope(runs, scope_of(query, None, catalog).relations, must_exist=False, may_be_pruned=True)
    with reading.session(store, catalog, scope) as connection:
        table = reading.relation(connection, query).to_arrow_table()
    return table.rename_columns([f"c{i}" for i in range(table.num_columns)])


def _died() -> pa.Table:
    raise QueryError("a part of the query killed each worker that tried it, perhaps for lack of memory")
