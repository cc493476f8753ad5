"""Compute the small tables and summaries of many traces, as one file each."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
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
from tracewh.replay.stored import provided
from tracewh.store import connection as db
from tracewh.store import disk, schedule
from tracewh.store.entries import Entry
from tracewh.store.layout import Store
from tracewh.store.moments import SUMMING, summed_moments
from tracewh.store.trace_files import RECORD_FILE, Record, read_record, write_rows
from tracewh.store.workspace import Workspace

THREADS = 3
"""So many summaries are computed at a time."""
MANY_EVENTS = 30_000
"""Below this, planning a query costs more than running it."""
LARGE_FILE_EVENTS = 100_000
FILTERS = ("_kernels", "_transfers", "gpu_work")
"""Views that do little more than read files."""
STRETCHES, PATH = "_stretches", "_path"
"""The replay's rows are as many as the events, so they go to their files without a table between."""


@dataclass(frozen=True)
class Task:
    store: Store
    catalog: Catalog
    entries: Sequence[Entry]
    """As they will be stored. A run's summary is written for the entry that lists it."""
    wanted: Sequence[Relation]
    locate: db.Locate
    stage: Path
    out: Path
    """The batch's folder in the stage."""

    @property
    def events(self) -> int:
        return sum(entry.events for entry in self.entries)


def compute(task: Task) -> None:
    if tables := [relation for relation in task.wanted if relation.kind == "table"]:
        records = [read_record(task.locate([f"{entry.folder}/{RECORD_FILE}"])[0].parent) for entry in task.entries]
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


def _summarise(task: Task, summaries: set[str], is_lean: bool) -> None:
    plan, relations = task.catalog.under(["processes"], afresh=summaries), task.catalog.relations
    passed_on = [relation for relation in plan if _is_read_again(task, relation)]
    kept = (summaries | _worth_keeping(plan)) - {relation.name for relation in passed_on} - {PATH}
    sources = schedule.sources_among(plan, kept)
    with ExitStack() as stack:
        spill = task.out.with_name(f"spill-{task.out.name}")
        first = stack.enter_context(closing(db.connect(task.store, task.catalog, spill)))
        workspace = Workspace(first, task.catalog, task.entries, is_lean)
        workspace.read([relation for relation in plan if relation.name not in summaries], task.locate)
        for relation in passed_on:
            workspace.pass_on(relation)
        others = range(min(os.cpu_count() or 1, THREADS) - 1)
        connections = [first, *(stack.enter_context(closing(workspace.another_connection())) for _ in others)]

        def work(connection: db.Connection, name: str) -> None:
            for source in sources[name] - {STRETCHES}:
                workspace.show(connection, relations[source])
            _compute_one(task, workspace, connection, relations[name], summaries)

        schedule.compute_all(connections, sources, work)


def _is_read_again(task: Task, relation: Relation) -> bool:
    """A large file is as quick to read as a table, and takes no memory. Those who read `events` want few of them."""
    is_of_files = relation.storage == "trace" or relation.name in FILTERS
    has_large_files = task.events >= LARGE_FILE_EVENTS * len(task.entries)
    return task.events >= MANY_EVENTS and is_of_files and (has_large_files or relation.name == "events")


def _worth_keeping(plan: list[Relation]) -> set[str]:
    """What comes from files or the replay, and what is read more than once."""
    readers = Counter(name for relation in plan for name in relation.depends_on)
    readers.update(
        name for macro in plan if macro.kind == "macro" and readers[macro.name] > 1 for name in macro.depends_on
    )
    kept = (r for r in plan if r.kind != "macro" and (readers[r.name] > 1 or r.replays or r.storage != "none"))
    return {relation.name for relation in kept if readers[relation.name]} - {"_manifest", "_log"}


def _compute_one(
    task: Task, workspace: Workspace, connection: db.Connection, relation: Relation, wanted: set[str]
) -> None:
    if relation.name == STRETCHES:
        workspace.with_room(connection, partial(_replay, task, connection, PATH in wanted))
    elif not relation.replays:
        workspace.with_room(connection, partial(_fill, task, workspace, connection, relation))
    if relation.name in wanted:
        workspace.with_room(connection, partial(_write_in_batch, task, connection, relation))


def _fill(task: Task, workspace: Workspace, connection: db.Connection, relation: Relation) -> None:
    is_summed = relation.name in SUMMING and task.events >= MANY_EVENTS
    with summed_moments(connection, SUMMING[relation.name]) if is_summed else nullcontext():
        workspace.fill(connection, relation)


def _replay(task: Task, connection: db.Connection, is_path_wanted: bool) -> None:
    with provided(connection):
        if is_path_wanted:
            _write_with_traces(task, connection, task.catalog.relations[PATH])


def _write_in_batch(task: Task, connection: db.Connection, summary: Relation) -> None:
    key = "run" if summary.is_run_summary else "trace_id"
    holders = f"SELECT {key}, gen AS _gen FROM _manifest WHERE {has_file(summary)}"
    rows = f"FROM memory.{identifier(summary.name)} s JOIN ({holders}) USING ({key}) ORDER BY _gen, s.rowid"
    connection.execute(copy_to(summary, rows, task.out / file_name(summary)))


def _write_with_traces(task: Task, connection: db.Connection, summary: Relation) -> None:
    cells = ", ".join(["enum_code(trace_id)", *(identifier(column.name) for column in summary.stored_columns)])
    rows = connection.sql(f"SELECT {cells} FROM {identifier(summary.afresh)}").to_arrow_table()
    places, rows = rows.column(0).to_numpy(), rows.remove_column(0)
    if (places[1:] < places[:-1]).any():
        order = places.argsort(kind="stable")
        places, rows = places[order], rows.take(order)
    for place, entry in enumerate(sorted(task.entries, key=lambda entry: entry.trace_id)):
        if not entry.is_pruned:
            start, end = places.searchsorted([place, place + 1])
            disk.make_folder(folder := task.stage / entry.folder)
            write_rows(folder / file_name(summary), rows.slice(start, end - start))
