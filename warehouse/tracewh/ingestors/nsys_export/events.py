"""Turn a span of rows into timeline rows. Spans are independent, so any thread can do one."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracewh.ingestors.base.api import Note
from tracewh.ingestors.nsys_export import columns, cuda, nvtx, waits
from tracewh.ingestors.nsys_export.chunk import Chunk, Context, EventTable, integers
from tracewh.ingestors.nsys_export.database import Export, damaged, open_export
from tracewh.limits import MAX_TIME_NS
from tracewh.sources.sqlite import Span

TABLES = {table.name: table for table in (nvtx.TABLE, *cuda.WORK_TABLES, waits.TABLE, *cuda.HOST_TABLES)}
NUMERIC = {"INTEGER": pa.int64(), "INT": pa.int64(), "REAL": pa.float64()}
ODD_FACTOR = np.uint64(0x9E3779B97F4A7C15)
# These point into tables that are not stored, so they would mean nothing in args.
REFERENCES = {"mangledName", "callchainId", "argumentsId", "eventClass", "name"}


@dataclass(frozen=True)
class Converted:
    table: str
    rows_read: int
    events: pa.Table
    notes: list[Note]
    owners: set[int]
    """The global ids of the threads, or for GPU work the processes."""
    last_ns: int
    checksum: int


def convert(path: Path, context: Context, task: tuple[str, Span]) -> Converted:
    name, span = task
    with open_export(path) as export:
        try:
            return _convert(export, context, TABLES[name], span)
        except (pa.ArrowInvalid, OverflowError):
            raise damaged(f"{name} holds a time or size beyond 64 bits") from None


def _convert(export: Export, context: Context, table: EventTable, span: Span) -> Converted:
    wanted = {**integers("start end"), **table.reads}
    others = {
        name: NUMERIC[declared]
        for name, declared in export.columns(table.name).items()
        if declared in NUMERIC and name not in wanted and name not in REFERENCES
    }
    chunk = Chunk(export, context, export.select(table.name, wanted | others, span))
    rows_read = chunk.rows.num_rows
    converted = table.convert(chunk)
    converted.setdefault("category", chunk.constant(table.name.removeprefix(cuda.CUPTI)))
    converted["args"] = columns.json_objects({name: chunk[name] for name in others} | chunk.args, chunk.rows.num_rows)
    if table is not nvtx.TABLE:  # a range need not have a name
        message = "an event's name is missing from the export's strings"
        chunk.notes.append(Note("warning", "no_name", message, converted["name"].null_count))
    recorded, events = pa.table(converted), pa.table(converted | table.interpret(chunk, converted))
    owners = chunk["globalTid" if "globalTid" in wanted else "globalPid"].drop_null().unique().to_pylist()
    return Converted(table.name, rows_read, events, chunk.notes, set(owners), _last(events), _checksum(recorded))


def _last(events: pa.Table) -> int:
    last = pc.max(pc.add(events["start_ns"], events["duration_ns"].fill_null(0))).as_py()
    return -MAX_TIME_NS if last is None else last


def _checksum(events: pa.Table) -> int:
    """The sum of a hash of each row without its args, so that neither order nor added columns change it."""
    names = columns.whole(events["name"]).dictionary_encode()
    hashes = pa.array([zlib.crc32(name.encode()) for name in names.dictionary.to_pylist()], pa.int64())
    mixed = np.zeros(events.num_rows, np.uint64)
    for column in (hashes.take(names.indices), *(c for c in events.columns if pa.types.is_integer(c.type))):
        mixed = (mixed + column.fill_null(-1).to_numpy().astype(np.uint64)) * ODD_FACTOR
        mixed ^= mixed >> np.uint64(32)
    return int(mixed.sum())
