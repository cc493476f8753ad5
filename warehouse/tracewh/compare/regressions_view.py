"""Give the view `regressions` its rows. Finding change points takes Python, which a stock shell does not have.

A query through tracewh gets them afresh, in a variable. For a stock shell, each command that writes leaves them in a
file, with a digest of the runs that they were found in. The view shows no rows of a file whose digest is another.
"""

from __future__ import annotations

from collections.abc import Mapping

import msgspec
import pyarrow.parquet as pq

from tracewh.catalog import Catalog
from tracewh.compare import OF_HISTORY
from tracewh.compare.levels import MIN_EFFECT_PCT, MIN_RUNS
from tracewh.compare.regressions import COLUMNS, regressions_in
from tracewh.compare.series import read_series
from tracewh.compare.trend import trend_without_causes
from tracewh.sessions import reading
from tracewh.store import log
from tracewh.store.connection import Connection
from tracewh.store.interface import Store
from tracewh.store.on_disk import DiskStore
from tracewh.store.tidy import if_possible

FILE = "regressions.json"
SCOPE = reading.Scope(None, (*OF_HISTORY, "_history_digest"), may_be_pruned=True)
MOST_RUNS = 2_000
"""In a larger warehouse, writers leave the file to the commands that ask for regressions or open a shell."""


def content(store: Store, catalog: Catalog, where: Mapping[str, str] | None = None) -> bytes:
    with reading.session(store, catalog, SCOPE) as connection:
        return _content(connection, where or {})


def give(connection: Connection, found: bytes) -> None:
    connection.execute("SET VARIABLE _regressions = $1::VARCHAR", [found.decode()])


def store_for_shells(store: Store, catalog: Catalog) -> None:
    with if_possible():
        if not isinstance(store, DiskStore):  # a shell opens a bucket's cache
            (store.root / FILE).write_bytes(content(store, catalog))
        elif not store.refusal() and (found := content(store, catalog)) != store.read(FILE):
            store.put(FILE, found)


def after_writing(store: Store, catalog: Catalog) -> None:
    """The old file goes in any case, as it may name a run that was removed."""
    with if_possible():
        (store.root / FILE).unlink(missing_ok=True)
        is_due = isinstance(store, DiskStore) and 2 * MIN_RUNS <= _runs_in_log(store) <= MOST_RUNS
        # While ranks arrive one by one, their run's summaries wait, and so does this.
        if is_due and reading.is_complete(store, catalog, SCOPE):
            store_for_shells(store, catalog)


def _runs_in_log(store: Store) -> int:
    """With those that were removed. It takes no connection, so that a small warehouse pays nothing."""
    with log.held(store) as state:
        tables = (pq.ParquetFile(file).read(columns=["run"]) for file in state.files)
        return len({run for table in tables for run in table["run"].to_pylist()})


def _content(connection: Connection, where: Mapping[str, str]) -> bytes:
    histories = read_series(connection, None, where, with_others=True)
    rows = [
        {name: getattr(one, name) for name in COLUMNS} | {"hardware": one.series.hardware, "labels": one.labels}
        for one in regressions_in(trend_without_causes(connection, histories, MIN_EFFECT_PCT))
    ]
    ((digest,),) = connection.execute("SELECT digest FROM _history_digest").fetchall()
    return msgspec.json.encode({"digest": digest, "rows": rows})
