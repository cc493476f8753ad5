"""Rows of a SQLite table as Arrow columns, decoded from its pages by the compiled helper.

It is twenty times as fast as SQLite's own loop over rows and values, which is the reference and reads all the rest.
"""

from __future__ import annotations

import ctypes
import sqlite3
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracewh import native
from tracewh.sources.source import mapped

NOTHING, INTEGER, REAL, TEXT, BLOB = range(5)
"""A value's tag. A real has its bits as its number, and a text or blob its place in the file above its length."""
LENGTH_BITS = 16
TYPES = {INTEGER: pa.int64(), REAL: pa.float64(), TEXT: pa.string(), BLOB: pa.binary()}
Convert = Callable[[Any], Any]


class _UnusualError(Exception):
    pass


def read_rows(
    database: sqlite3.Connection,
    path: Path,
    table: str,
    wanted: Mapping[str, pa.DataType],
    rowids: tuple[int, int] | np.ndarray,
    most_rows: int,
    converts: Mapping[str, Convert] | None = None,
) -> pa.Table | None:
    """The rows from one rowid to another, or with the rowids of a rising array.

    None if they are more, or anything about them is not plain. A value of another type is not plain, unless
    `converts` has a function for its column.
    """
    library = native.library()
    described = database.execute("SELECT name, upper(type), hidden FROM pragma_table_xinfo(?)", [table]).fetchall()
    if not library or not wanted or any(_is_disguised(wanted.get(name), *rest) for name, *rest in described):
        return None
    (root,) = database.execute("SELECT max(rootpage) FROM sqlite_master WHERE name = ?", [table]).fetchone()
    places, alias = {name: place for place, name in enumerate(wanted)}, rowid_column(database, table)
    stored = (-1 if name == alias else places.get(name, -1) for name, *_ in described)
    targets = np.array([*stored, places.get(alias, -1)], np.int64)
    chosen = rowids if isinstance(rowids, np.ndarray) else np.empty(0, np.int64)
    shape = len(wanted), most_rows
    values, tags = np.empty(shape, np.int64), np.empty(shape, np.uint8)
    library.read_table.restype = ctypes.c_int64
    with mapped(path) as data:
        file = np.frombuffer(data, np.uint8)
        which = (int(rowids[0]), int(rowids[-1]), len(chosen), chosen)
        given = (file, len(file), root, *which, len(described), targets, most_rows, values, tags)
        if (rows := library.read_table(*native.arguments(*given))) < 0:
            return None
        try:
            columns = {
                name: _column(file, tags[at, :rows], values[at, :rows].copy(), wanted[name], (converts or {}).get(name))
                for name, at in places.items()
            }
        except (_UnusualError, pa.ArrowInvalid):
            return None
    return pa.table(columns)


def rowid_column(database: sqlite3.Connection, table: str) -> str:
    """A primary key that needs no index is another name for the rowid."""
    query = """SELECT name FROM pragma_table_info(:table)
        WHERE pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(:table) WHERE origin = 'pk')"""
    return next((name for (name,) in database.execute(query, {"table": table})), "rowid")


def _is_disguised(wanted: pa.DataType | None, declared: str, is_hidden: int) -> bool:
    """Whether SQLite gives what a record does not hold: a computed column, or 2.0 for a stored 2."""
    is_real = "INT" not in declared and any(word in declared for word in ("REAL", "FLOA", "DOUB"))
    return bool(is_hidden or (is_real and wanted not in (None, pa.float64())))


def _column(
    file: np.ndarray, tags: np.ndarray, values: np.ndarray, kind: pa.DataType, convert: Convert | None
) -> pa.Array:
    parts = []
    for tag in set(np.flatnonzero(np.bincount(tags)).tolist()) - {NOTHING}:
        part = _cells(file, tag, tags == tag, values)
        if kind == TYPES[tag] or (tag == INTEGER and (pa.types.is_integer(kind) or kind == pa.float64())):
            parts.append(part.cast(kind, safe=kind != pa.float64()))
        elif convert:
            encoded = part.dictionary_encode()
            parts.append(pa.array(map(convert, encoded.dictionary.to_pylist()), kind).take(encoded.indices))
        else:
            raise _UnusualError
    return pc.coalesce(*parts) if parts else pa.nulls(len(tags), kind)


def _cells(file: np.ndarray, tag: int, has_tag: np.ndarray, values: np.ndarray) -> pa.Array:
    """The values of one tag, and NULL for the others."""
    if tag == INTEGER:
        return pa.array(values, mask=~has_tag)
    if tag == REAL:
        return pa.array(values.view(np.float64), mask=~has_tag | np.isnan(values.view(np.float64)))
    values = np.where(has_tag, values, 0)
    offsets = np.append(0, (values & ((1 << LENGTH_BITS) - 1)).cumsum())
    content, library = np.empty(offsets[-1], np.uint8), native.library()
    assert library
    library.gather_bytes(*native.arguments(file, len(values), values, content))
    buffers = [pa.py_buffer(buffer) for buffer in (np.packbits(has_tag, bitorder="little"), offsets, content)]
    return pa.Array.from_buffers(pa.large_binary(), len(values), buffers).cast(TYPES[tag])
