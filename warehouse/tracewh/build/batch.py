"""Compute the small tables and summaries of many traces, as one file each, and each trace's details."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tracewh.arrays import begins
from tracewh.build.inputs import Rows
from tracewh.build.runner import Build, Keeper
from tracewh.catalog import Catalog, Relation
from tracewh.catalog.arrow import arrow_schema, conform
from tracewh.catalog.model import OWN_TOPIC
from tracewh.catalog.storage_sql import copy_to, file_columns, file_name, has_file, identifier
from tracewh.store import connection as db
from tracewh.store.entries import Entry
from tracewh.store.interface import Store
from tracewh.store.trace_files import RECORD_FILE, Record, checked_paths, read_record, write_detail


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
    new_details: Collection[str]
    """Of the details' files that the entries name, those that are to be written."""

    def locate(self, names: Sequence[str]) -> list[Path]:
        stored = [name for name in names if not (self.stage / name).exists()]
        paths = dict(zip(stored, checked_paths(self.store, stored)))
        return [paths.get(name) or self.stage / name for name in names]

    def connect(self) -> db.Connection:
        connection = db.plain(self.out.with_name(f"spill-{self.out.name}"))
        return connection.execute(db.root_setting(self.store))


Compute = Callable[[Task], None]


def compute_here(task: Task) -> None:
    if tables := [relation for relation in task.wanted if relation.kind == "table"]:
        files = task.locate([f"{entry.folder}/{RECORD_FILE}" for entry in task.entries])
        records = [read_record(file.parent) for file in files]
        for table in tables:
            _write_small_table(table, task.entries, records, task.out / file_name(table))
    pa.default_memory_pool().release_unused()  # what reading left would add to what DuckDB takes
    # A user's summaries may read any column, and do anything with a key. They come last, and read the others' files.
    for is_own in (False, True):
        if built := [r for r in task.wanted if r.is_built and (r.topic == OWN_TOPIC) == is_own]:
            _build(task, built, is_own)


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


def _build(task: Task, wanted: Sequence[Relation], is_own: bool) -> None:
    names = [relation.name for relation in wanted]
    # While a trace has no summaries, nothing that it is to be built from is stored but its facts.
    is_new = any(relation.storage == "summary" and not relation.is_run_summary for relation in wanted)
    afresh = task.catalog.built() if is_new else names
    with closing(task.connect()) as connection:
        Build(connection, task.catalog, task.entries, task.locate, _Writer(task)).run(names, afresh, is_own)


class _Writer(Keeper):
    def __init__(self, task: Task) -> None:
        self._task = task

    def table(self, connection: db.Connection, relation: Relation) -> None:
        if relation not in self._task.wanted:
            return
        key = "run" if relation.is_run_summary else "trace_id"
        holders = f"SELECT {key}, gen AS _gen FROM _manifest WHERE {has_file(relation)}"
        rows = f"FROM {identifier(relation.name)} s JOIN ({holders}) USING ({key}) ORDER BY _gen, s.rowid"
        connection.execute(copy_to(relation, rows, self._task.out / file_name(relation)))

    def rows(self, relation: Relation, parts: Iterator[Rows]) -> None:
        """Each trace gets a file for its new details, with or without rows."""
        task = self._task
        names = enumerate(entry.file_with(relation) for entry in task.entries)
        files = {number: task.stage / name for number, name in names if name and name in task.new_details}
        for number, own in itertools.groupby(_of_single_traces(parts), lambda part: part[0]):
            if file := files.pop(number, None):
                write_detail(file, relation, (rows for _, rows in own))
        for file in files.values():
            write_detail(file, relation, [])


def _of_single_traces(parts: Iterable[Rows]) -> Iterator[tuple[int, pa.Table]]:
    for trace, rows in parts:
        for first, stop in itertools.pairwise([*np.flatnonzero(begins(trace)).tolist(), len(trace)]):
            yield int(trace[first]), rows.slice(first, stop - first)
