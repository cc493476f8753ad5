"""Compute the small tables and summaries of many traces, as one file each."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from tracewh.catalog import Catalog, Relation
from tracewh.catalog.arrow import arrow_schema, conform
from tracewh.catalog.model import OWN_TOPIC
from tracewh.catalog.storage_sql import copy_to, file_columns, file_name, has_file, identifier
from tracewh.replay.stored import StoredReplay
from tracewh.store import connection as db
from tracewh.store import schedule
from tracewh.store.entries import Entry
from tracewh.store.interface import Store
from tracewh.store.moments import SUMMING, summed_moments
from tracewh.store.summary_plan import GAINS, GRAPH, PATH, Plan
from tracewh.store.trace_files import RECORD_FILE, Record, checked_paths, read_record, write_summary
from tracewh.store.workspace import Workspace

THREADS = 3
"""So many summaries are computed at a time."""


@dataclass(frozen=True)
class Task:
    store: Store
    catalog: Catalog
    entries: Sequence[Entry]
    """As they will be stored. A run's summary is written for the entry that lists it."""
    wanted: Sequence[Relation]
    stage: Path
    out: Path
    """The batch's folder in the stage."""

    def locate(self, names: Sequence[str]) -> list[Path]:
        stored = [name for name in names if not (self.stage / name).exists()]
        paths = dict(zip(stored, checked_paths(self.store, stored)))
        return [paths.get(name) or self.stage / name for name in names]


Compute = Callable[[Task], None]


def compute(task: Task) -> None:
    if tables := [relation for relation in task.wanted if relation.kind == "table"]:
        files = task.locate([f"{entry.folder}/{RECORD_FILE}" for entry in task.entries])
        records = [read_record(file.parent) for file in files]
        for table in tables:
            _write_small_table(table, task.entries, records, task.out / file_name(table))
    pa.default_memory_pool().release_unused()  # what reading left would add to what DuckDB takes
    summaries = [relation for relation in task.wanted if relation.storage == "summary"]
    # A user's may read any column, and do anything with a key. They come last, and read the others' files.
    for is_own in (False, True):
        if names := {summary.name for summary in summaries if (summary.topic == OWN_TOPIC) == is_own}:
            _summarise(task, names, is_lean=not is_own)


def _write_small_table(table: Relation, entries: Sequence[Entry], records: list[Record], file: Path) -> None:
    columns: dict[str, list[Any]] = {column.name: [] for column in file_columns(table)}
    for entry, record in zip(entries, records):
        if stored := record.tables.get(table.name):
            length = len(next(iter(stored.values())))
            for name, values in columns.items():
                values += stored.get(name) or [entry.gen if name == "_gen" else None] * length
    for column in table.columns:
        if column.type == "TIMESTAMP":
            columns[column.name] = msgspec.convert(columns[column.name], list[datetime | None])
    rows = conform(columns, len(columns["_gen"]), arrow_schema(file_columns(table)))
    pq.write_table(rows, file, compression="zstd", store_schema=False)


def _summarise(task: Task, wanted: set[str], is_lean: bool) -> None:
    plan = Plan(task.catalog, wanted, len(task.entries), sum(entry.events for entry in task.entries))
    with ExitStack() as stack:
        spill = task.out.with_name(f"spill-{task.out.name}")
        first = stack.enter_context(closing(db.connect(task.store, task.catalog, spill, plan.is_small)))
        workspace = Workspace(first, task.catalog, task.entries, is_lean)
        workspace.read(plan.stored, task.locate)
        for relation in plan.passed_on:
            workspace.pass_on(relation)
        others = range(min(os.cpu_count() or 1, THREADS) - 1)
        connections = [first, *(stack.enter_context(closing(workspace.another_connection())) for _ in others)]
        schedule.compute_all(connections, plan, _Computing(task, plan, workspace, wanted).compute)


class _Computing:
    def __init__(self, task: Task, plan: Plan, workspace: Workspace, wanted: set[str]) -> None:
        self._task, self._plan, self._workspace, self._wanted = task, plan, workspace, wanted

    def compute(self, connection: db.Connection, name: str) -> None:
        relations = self._task.catalog.relations
        sources = [relations[source] for source in self._plan.sources[name] - {GRAPH}]
        self._workspace.with_room(connection, partial(self._workspace.show, connection, sources))
        make = {GRAPH: self._build_graph, GAINS: self._replay_changes}.get(name, partial(self._fill, relations[name]))
        self._workspace.with_room(connection, partial(make, connection))
        if name in self._wanted:
            self._workspace.with_room(connection, partial(_write_in_batch, self._task, connection, relations[name]))

    def _fill(self, relation: Relation, connection: db.Connection) -> None:
        is_summed = relation.name in SUMMING.keys() & self._wanted and not self._plan.is_small
        with summed_moments(connection, SUMMING[relation.name]) if is_summed else nullcontext():
            self._workspace.fill(connection, relation)

    def _build_graph(self, connection: db.Connection) -> None:
        self._replay = StoredReplay(connection, is_alone=not self._plan.is_small)
        if PATH in self._wanted:
            _write_with_traces(self._task, self._task.catalog.relations[PATH], self._replay.stretches())

    def _replay_changes(self, connection: db.Connection) -> None:
        self._replay.fill_steps(connection)
        del self._replay


def _write_in_batch(task: Task, connection: db.Connection, summary: Relation) -> None:
    key = "run" if summary.is_run_summary else "trace_id"
    holders = f"SELECT {key}, gen AS _gen FROM _manifest WHERE {has_file(summary)}"
    rows = f"FROM memory.{identifier(summary.name)} s JOIN ({holders}) USING ({key}) ORDER BY _gen, s.rowid"
    connection.execute(copy_to(summary, rows, task.out / file_name(summary)))


def _write_with_traces(task: Task, summary: Relation, parts: Iterable[tuple[str, pa.Table]]) -> None:
    """Each trace gets a file, with or without rows."""
    folders = {entry.trace_id: task.stage / entry.folder for entry in task.entries if not entry.is_pruned}
    for trace_id, own in itertools.groupby(parts, lambda part: part[0]):
        if folder := folders.pop(trace_id, None):
            write_summary(folder, summary, (rows for _, rows in own))
    for folder in folders.values():
        write_summary(folder, summary, [])
