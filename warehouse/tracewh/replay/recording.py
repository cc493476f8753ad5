"""What the replay needs of the runs that a connection sees, as arrays. The queries are in `sql/`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from tracewh.arrays import NONE, at
from tracewh.replay import memory

Columns = dict[str, np.ndarray]
UNKNOWN_STREAM = -9
WORK = "SELECT process, event_id, {factor}::DOUBLE AS factor FROM replayed_work"


def sql(name: str) -> str:
    return Path(__file__).with_name("sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")


class Recording:
    """It also leaves the table `replayed` and the views `replayed_*` in the connection."""

    is_frugal = False
    """Whether the memory of each query is handed back, which no other may be running for."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.move_to(connection)
        self.windows, calls = self.fetch(sql("windows")), self.fetch(sql("calls"))
        self.processes = int(self.windows["process"].max(initial=-1)) + 1
        self.runs = int(self.windows["run_number"].max(initial=-1)) + 1
        is_query = calls.pop("is_query")
        self.queries = {name: calls[name][is_query] for name in ("process", "thread")} | {
            "time": calls["end"][is_query]
        }
        self.calls = _of_working_threads(calls)
        del calls
        self.work, self.waits = self.fetch(sql("work")), self.fetch(sql("waits"))
        has_partners = self.processes > 1 or len(np.unique(self.work["device"])) > 1
        self.collectives = (
            self.fetch(sql("collectives"))
            if has_partners
            else dict.fromkeys(("process", "event_id", "wait", "group"), np.empty(0, np.int64))
        )

    def move_to(self, connection: duckdb.DuckDBPyConnection) -> None:
        """It must see the same runs."""
        self.connection = connection
        connection.execute(sql("processes"))

    def chosen(self, of_all_phases: bool) -> Columns:
        """Which windows count. The graph does not need that, so it can be built before the findings are."""
        return self.fetch(sql("chosen"), [of_all_phases])

    def fetch(self, query: str, params: Sequence[Any] = ()) -> Columns:
        columns = self.connection.execute(query, params).fetchnumpy()
        if self.is_frugal:
            memory.from_duckdb(self.connection)
            memory.from_numpy()
        return {name: np.asarray(values) for name, values in columns.items()}


def _of_working_threads(calls: Columns) -> Columns:
    """A thread that only allocates or asks, as a watchdog does, holds nothing up."""
    threads, is_core = calls["process"].astype(np.int64) << 32 | calls["thread"], calls.pop("is_core")
    is_kept = np.isin(threads, np.unique(threads[is_core])) & calls.pop("is_replayed")
    return calls if is_kept.all() else {name: values[is_kept] for name, values in calls.items()}


class Finder:
    """The rows of some events, by process and event_id."""

    def __init__(self, events: Columns) -> None:
        keys = self._key(events["process"], events["event_id"])
        self._order = np.argsort(keys).astype(np.int32)
        self._keys = keys[self._order]

    def __call__(self, process: np.ndarray, event_id: np.ndarray) -> np.ndarray:
        keys = self._key(process, event_id)
        found = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(at(self._keys, found, NONE) == keys, at(self._order, found, NONE), NONE)

    @staticmethod
    def _key(process: np.ndarray, event_id: np.ndarray) -> np.ndarray:
        return process.astype(np.int64) << 36 | (event_id + 1)
