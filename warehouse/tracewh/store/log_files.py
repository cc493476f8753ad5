"""What is in a file of the log: a row for each trace that it speaks of, and a note of what became garbage."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tracewh import catalog
from tracewh.catalog.arrow import arrow_schema, conform
from tracewh.errors import DamageError
from tracewh.store import checked
from tracewh.store.entries import Entry, Key, trace_key
from tracewh.store.interface import Store
from tracewh.store.log import MEND, Span

NOTE_KEY = b"tracewh"
GROUP_ROWS = 4096
AS_THEY_ARE = (
    "run",
    "trace_id",
    "gen",
    "folder",
    "batch",
    "time",
    "time_source",
    "format",
    "reader_version",
    "rules",
    "is_pruned",
)
ADDED_LATER = {"lost", "details"}
"""Columns that older files lack."""
UNIQUE = ("trace_id", "gen", "folder", "details", "content", "entry")


class Note(msgspec.Struct, omit_defaults=True):
    """What a file of the log says beside its rows."""

    folders: list[str] = []
    """Those that the commit stopped using, and such files in other folders, so that they can be deleted later."""
    is_urgent: bool = False
    """Whether they hold traces that were removed or replaced, and not only rows that have moved."""
    is_removal: bool = False
    """Whether a user removed traces, so that all word of them is to be erased."""
    is_compacted: bool = False
    """Whether it is a checkpoint from the first commit on that tells only of live traces."""


@functools.cache
def schema() -> pa.Schema:
    return arrow_schema(catalog.load().relations["_log"].columns)


def mark(key: Key) -> int:
    """Four bytes keep a million traces' marks small. Whatever else they match is told apart after it is read."""
    return zlib.crc32(f"{key[0]}:{key[1]}".encode(errors="replace")) - (1 << 31)


def content_hash(digest: str) -> int:
    return int(digest[:15], 16)


def rows_of(seq: int, live: Sequence[Entry], left: Sequence[Entry] = ()) -> pa.Table:
    """`left` are the entries of traces that have left their run."""
    columns: dict[str, list[Any]] = {name: [getattr(entry, name) for entry in live] for name in AS_THEY_ARE}
    for name in ("tables", "summaries", "run_summaries", "details", "lost"):
        columns[name] = [" ".join(["", *getattr(entry, name), ""]) for entry in live]
    for name in ("versions", "options"):
        columns[name] = [msgspec.json.encode(getattr(entry, name)).decode() for entry in live]
    columns["labels"] = [list(entry.labels.items()) for entry in live]
    columns["entry"] = [msgspec.json.encode(entry).decode() for entry in live]
    columns = {name: [*values, *(None for _ in left)] for name, values in columns.items()}
    both = [*live, *left]
    keys = [*(entry.keys() for entry in live), *((trace_key(e.trace_id), ("run", e.run)) for e in left)]
    columns |= {
        "seq": [seq for _ in both],
        "run": [entry.run for entry in both],
        "trace_id": [entry.trace_id for entry in both],
        "is_live": [position < len(live) for position in range(len(both))],
        "content": [content_hash(entry.origin.digest) for entry in both],
        "marks": [list(map(mark, own)) for own in keys],
    }
    return conform(columns, len(both), schema())


def last_words(rows: pa.Table) -> pa.Table:
    """Of each trace in each run, the row of the highest commit. Sorted by run, so that a reader can skip."""
    order = pc.sort_indices(rows, [("run", "ascending"), ("trace_id", "ascending"), ("seq", "descending")])
    if len(order) < 2:
        return rows
    run, trace_id = (rows[name].take(order) for name in ("run", "trace_id"))
    differs = pc.or_(pc.not_equal(run[1:], run[:-1]), pc.not_equal(trace_id[1:], trace_id[:-1]))
    return rows.take(order.filter(np.append(True, differs.to_numpy())))


def encoded(parts: Iterable[pa.Table], note: Note | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    shared = [name for name in schema().names if name not in UNIQUE]
    options = {"compression": "zstd", "use_dictionary": shared, "write_statistics": ["run"], "store_schema": False}
    with pq.ParquetWriter(sink, schema(), write_page_checksum=True, **options) as writer:
        for rows in parts:
            writer.write_table(last_words(rows), GROUP_ROWS)
        writer.add_key_value_metadata({NOTE_KEY: msgspec.json.encode(note or Note())})
    return sink.getvalue().to_pybytes()


def read_rows(file: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with _opened(file) as reader:
        return _as_declared(reader.read(columns and list(columns)), columns or schema().names)


def row_groups(file: Path | pa.NativeFile) -> Iterator[pa.Table]:
    with _opened(file) as reader:
        for group in range(reader.num_row_groups):
            yield _as_declared(reader.read_row_group(group), schema().names)


def is_readable(data: bytes) -> bool:
    """For a file without a checksum of its own."""
    try:
        for rows in row_groups(pa.BufferReader(data)):
            for text in rows["entry"].cast(pa.string()).drop_null().to_pylist():
                msgspec.json.decode(text, type=Entry)
        with _opened(pa.BufferReader(data)) as reader:
            _note_in(reader)
    except (DamageError, msgspec.DecodeError, pa.ArrowInvalid):
        return False
    return True


def take_rows(file: Path, positions: np.ndarray, columns: Sequence[str]) -> pa.Table:
    """Reads only the row groups that these rows, which are in order, are in."""
    with _opened(file) as reader:
        sizes = [reader.metadata.row_group(group).num_rows for group in range(reader.num_row_groups)]
        starts = np.cumsum([0, *sizes])
        groups = np.searchsorted(starts, positions, "right") - 1
        parts = [
            reader.read_row_group(group, columns).take(positions[groups == group] - starts[group])
            for group in np.unique(groups).tolist()
        ]
    return _as_declared(pa.concat_tables(parts), columns)


def note_of(store: Store, span: Span) -> Note:
    with _opened(checked.for_queries(store, [span.name])[0]) as reader:
        return _note_in(reader)


def length_of(file: Path) -> int:
    with _opened(file) as reader:
        return reader.metadata.num_rows


def _note_in(reader: pq.ParquetFile) -> Note:
    return msgspec.json.decode((reader.metadata.metadata or {}).get(NOTE_KEY, b"{}"), type=Note)


def _as_declared(rows: pa.Table, columns: Sequence[str]) -> pa.Table:
    for name in ADDED_LATER.intersection(columns).difference(rows.column_names):
        rows = rows.append_column(name, pa.nulls(len(rows)))
    return rows.select(columns).cast(pa.schema([schema().field(name) for name in columns]))


@contextmanager
def _opened(file: Path | pa.NativeFile) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(file, page_checksum_verification=True) as reader:
            yield reader
    except (FileNotFoundError, PermissionError):
        raise
    except (pa.ArrowException, OSError, KeyError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise DamageError(f"{file} is damaged ({str(error).splitlines()[0]}); {MEND}") from None
