"""Arrow schemas that follow from the declared columns."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from tracewh.catalog.model import Column

TYPES = {
    "BIGINT": pa.int64(),
    "BOOLEAN": pa.bool_(),
    "DOUBLE": pa.float64(),
    "INTEGER": pa.int32(),
    "JSON": pa.json_(),
    "TIMESTAMP": pa.timestamp("us"),
    "VARCHAR": pa.string(),
    "INTEGER[]": pa.list_(pa.int32()),
    "MAP(VARCHAR, VARCHAR)": pa.map_(pa.string(), pa.string()),
}


def arrow_schema(columns: Iterable[Column]) -> pa.Schema:
    return _schema(tuple((column.name, column.type) for column in columns))


@functools.cache
def _schema(columns: tuple[tuple[str, str], ...]) -> pa.Schema:
    return pa.schema([(name, TYPES[kind]) for name, kind in columns])


def conform(columns: Mapping[str, Any], length: int, schema: pa.Schema) -> pa.Table:
    """The schema's columns, in its order and types. Those that are missing are NULL."""
    names = schema.names
    return pa.table([_as_type(columns.get(name), length, kind) for name, kind in zip(names, schema.types)], names=names)


def _as_type(values: Any, length: int, wanted: pa.DataType) -> pa.Array:
    if isinstance(wanted, pa.JsonType):
        return wanted.wrap_array(_as_type(values, length, pa.string()))
    if values is None:
        return pa.nulls(length, wanted)
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        return pa.array(values, wanted)
    # Parquet stores text the same either way, and writes it faster from a dictionary.
    given = values.type
    return (
        values
        if given == wanted or (isinstance(given, pa.DictionaryType) and wanted == pa.string())
        else values.cast(wanted)
    )
