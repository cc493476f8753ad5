"""The rows of a SQLite query as Arrow columns.

Fetching rows makes a Python object for every value, and holds the interpreter's lock. So SQLite is asked for each
column as one JSON array, which takes half the time and can be done in threads. JSON is exact only for NULLs, whole
numbers and text, so a query that meets anything else is fetched row by row after all.
"""

from __future__ import annotations

import functools
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from tracewh.sources.sqlite import quoted

PYTHON_TYPES = {pa.float64(): float, pa.string(): str, pa.binary(): bytes}
EXACT_VALUES = msgspec.json.Decoder(list[int | str | None])


class Reading(NamedTuple):
    """How a column is read. SQLite lets any column hold any type."""

    type: pa.DataType
    convert: Callable[[Any], Any]
    """What a value of another type counts as."""


Columns = Mapping[str, Reading]


def select(database: sqlite3.Connection, table: str, columns: Columns, clause: str = "") -> pa.Table:
    """`SELECT columns FROM table clause`, of at least one column."""
    names = list(map(quoted, columns))
    query = f"SELECT {', '.join(f'{name} AS {name}' for name in names)} FROM {quoted(table)} {clause}"
    lists = ", ".join(_as_json(name, reading.type) for name, reading in zip(names, columns.values()))
    try:
        count, *arrays = database.execute(f"SELECT count(*), {lists} FROM ({query})").fetchone()
        found = [_from_json(array, count, reading) for array, reading in zip(arrays, columns.values())]
    except (sqlite3.OperationalError, sqlite3.DataError, msgspec.DecodeError):
        # A blob, an array that is too long, or a real number. If the file is at fault, this fails too.
        by_column = list(zip(*database.execute(query))) or [()] * len(columns)
        found = list(map(_from_values, by_column, columns.values()))
    return pa.table(found, list(columns))


def _as_json(name: str, kind: pa.DataType) -> str:
    """From SQLite 3.45 on, some blobs pass for binary JSON. `min` makes every blob the empty one, which never does."""
    return f"json_group_array({name})" if pa.types.is_integer(kind) else f"json_group_array(min({name}, x''))"


def _from_json(array: str, count: int, reading: Reading) -> pa.Array:
    first = array[1 : array.find(",")]
    if _repeats(array, first, count):  # as most columns of a profile do
        return pa.repeat(_from_values(EXACT_VALUES.decode(f"[{first}]"), reading)[0], count)
    if count and pa.types.is_integer(reading.type) and '"' not in array:
        with suppress(pa.ArrowInvalid):  # a real number, which SQLite writes with a point
            return _whole_numbers(array[1:-1]).cast(reading.type)
    return _from_values(EXACT_VALUES.decode(array), reading)


def _repeats(array: str, item: str, count: int) -> bool:
    return len(array) == (len(item) + 1) * count + 1 and array.startswith(f"{item}," * (count - 1) + item, 1)


def _whole_numbers(listed: str) -> pa.Array:
    items = pc.split_pattern(pa.array([listed], pa.string()), ",").values
    if "n" in listed:
        items = pc.if_else(pc.equal(items, pa.scalar("null", pa.string())), pa.scalar(None, pa.string()), items)
    return items.cast(pa.int64())


def _from_values(values: Sequence[Any], reading: Reading) -> pa.Array:
    plain = {PYTHON_TYPES.get(reading.type, int), type(None)}
    if not plain.issuperset(map(type, values)):
        convert = functools.lru_cache(typed=True)(reading.convert)
        values = [value if type(value) in plain else convert(value) for value in values]
    return pa.array(values, reading.type)
