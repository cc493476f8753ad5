"""Rows of a SQLite table as Arrow columns, decoded from its pages by the compiled helper.

It is twenty times as fast as SQLite's own loop over rows and values, which is the reference and reads all the rest.
"""

from __future__ import annotations

import ctypes
import sqlite3
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from tracewh import native
from tracewh.sources.source import mapped

NOTHING, INTEGER, REAL, TEXT, BLOB = range(5)
"""A value's tag. A real has its bits as its number, and a text or blob its place in the file above its length."""
LENGTH_BITS = 16


class _UnusualError(Exception):
    pass


def read_rows(
    database: sqlite3.Connection,
    path: Path,
    table: str,
    wanted: Mapping[str, pa.DataType],
    rowids: tuple[int, int],
    most_rows: int,
) -> pa.Table | None:
    """The rows from one rowid to another. None if they are more, or anything about them is not plain."""
    library = native.library()
    described = database.execute("SELECT name, upper(type), pk, hidden FROM pragma_table_xinfo(?)", [table]).fetchall()
    if not library or not wanted or any(_is_disguised(wanted.get(name), *rest) for name, *rest in described):
        return None
    (root,) = database.execute("SELECT max(rootpage) FROM sqlite_master WHERE name = ?", [table]).fetchone()
    places = {name: place for place, name in enumerate(wanted)}
    chosen = np.array([places.get(name, -1) for name, *_ in described], np.int64)
    shape = len(wanted), most_rows
    values, tags = np.empty(shape, np.int64), np.empty(shape, np.uint8)
    library.read_table.restype = ctypes.c_int64
    with mapped(path) as data:
        file = np.frombuffer(data, np.uint8)
        given = (file, len(file), root, *rowids, len(chosen), chosen, most_rows, values, tags)
        if (rows := library.read_table(*native.arguments(*given))) < 0:
            return None
        try:
            columns = {
                name: _column(file, tags[place, :rows], values[place, :rows].copy(), wanted[name])
                for name, place in places.items()
            }
        except (_UnusualError, pa.ArrowInvalid):
            return None
    return pa.table(columns)


def _is_disguised(wanted: pa.DataType | None, declared: str, is_key: int, is_hidden: int) -> bool:
    """Whether SQLite gives what a record does not hold: a computed column, the rowid, or 2.0 for a stored 2."""
    is_real = "INT" not in declared and any(word in declared for word in ("REAL", "FLOA", "DOUB"))
    return bool(is_hidden or (wanted is not None and (is_key or (is_real and pa.types.is_integer(wanted)))))


def _column(file: np.ndarray, tags: np.ndarray, values: np.ndarray, kind: pa.DataType) -> pa.Array:
    present = set(np.flatnonzero(np.bincount(tags)).tolist()) - {NOTHING}
    if not present:
        return pa.nulls(len(tags), kind)
    if pa.types.is_integer(kind) and present == {INTEGER}:
        return pa.array(values, mask=tags == NOTHING).cast(kind)
    if kind == pa.float64() and present <= {INTEGER, REAL}:
        reals = np.where(tags == REAL, values.view(np.float64), values)
        return pa.array(reals, mask=(tags == NOTHING) | np.isnan(reals))
    if (kind, present) in ((pa.string(), {TEXT}), (pa.binary(), {BLOB})):
        return _bytes(file, tags, values).cast(kind)
    raise _UnusualError


def _bytes(file: np.ndarray, tags: np.ndarray, values: np.ndarray) -> pa.Array:
    lengths = values & ((1 << LENGTH_BITS) - 1)
    offsets = np.append(0, lengths.cumsum())
    content = file[np.repeat((values >> LENGTH_BITS) - offsets[:-1], lengths) + np.arange(offsets[-1])]
    buffers = np.packbits(tags != NOTHING, bitorder="little"), offsets, content
    return pa.Array.from_buffers(pa.large_binary(), len(tags), [pa.py_buffer(buffer) for buffer in buffers])
