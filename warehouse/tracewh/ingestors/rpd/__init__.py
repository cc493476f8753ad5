"""RPD, the SQLite database of ROCm's rocmProfileData tracer. Its tables start with rocpd_, but it is not rocpd."""

from __future__ import annotations

import functools
import sqlite3
from collections.abc import Iterator
from typing import Any

from tracewh.errors import RefusedError
from tracewh.ingestors.base.api import Capture, Item, Note, TraceInfo, in_batches
from tracewh.ingestors.base.numbers import real
from tracewh.ingestors.rpd import gpu, host
from tracewh.ingestors.rpd.cells import identifier, moment
from tracewh.ingestors.rpd.layout import OPTIONAL_TABLES, backend_of
from tracewh.ingestors.rpd.places import Places
from tracewh.ingestors.rpd.twins import group
from tracewh.sources import sqlite
from tracewh.sources.source import Source
from tracewh.sources.sqlite_table import Table

__all__ = ["PRIORITY", "group", "read", "recognise"]
PRIORITY = 10

REQUIRED = {
    "rocpd_string": ("id", "string"),
    "rocpd_api": ("id", "pid", "tid", "start", "end", "apiName_id", "args_id"),
    "rocpd_op": ("id", "gpuId", "queueId", "sequenceId", "start", "end", "description_id", "opType_id"),
}
TAGS = {"schema_version", "session_count", "gpu_stride", "pid_stride"}
OTHER_TAGS = "only the tracer's own tags of rocpd_metadata are stored, as others can hold commands and environments"
MONITOR_UNITS = {"sclk": "MHz", "power": "W", "temp": "°C"}


def recognise(source: Source) -> bool:
    return {"rocpd_op", "rocpd_api"} <= sqlite.table_names(source)


def read(capture: Capture) -> Iterator[Item]:
    tables = sqlite.table_names(capture.source)
    with sqlite.connect(capture.source) as database:
        _check_columns(database, tables)
        places = Places(database, tables)
        table = functools.cache(functools.partial(Table, database))
        yield from host.read(table, places)
        yield from gpu.read(table, backend_of(database, tables), places)
        if "rocpd_monitor" in tables:
            yield from in_batches("counters", _monitor_samples(database))
        if "rocpd_counter" in tables:
            (count,) = database.execute("SELECT count(*) FROM rocpd_counter").fetchone()
            yield Note("loss", "counters_not_read", "hardware counters in rocpd_counter are not read", count)
        tags = database.execute("SELECT tag, value FROM rocpd_metadata") if "rocpd_metadata" in tables else ()
        metadata = {str(tag): identifier(value) for tag, value in tags if "::" not in str(tag)}
    yield Note("info", "metadata_not_stored", OTHER_TAGS, len(metadata.keys() - TAGS))
    yield TraceInfo("rpd", origin_ns=0, metadata={tag: value for tag, value in metadata.items() if tag in TAGS})


def _check_columns(database: sqlite3.Connection, tables: frozenset[str]) -> None:
    optional = {table: columns for table, columns in OPTIONAL_TABLES.items() if table in tables}
    for table, wanted in (REQUIRED | optional).items():
        present = {name.lower() for name in sqlite.column_names(database, table)}
        if missing := [name for name in wanted if name.lower() not in present]:
            raise RefusedError(f"it is an RPD database of an unknown layout: {table} has no column {missing[0]}")


def _monitor_samples(database: sqlite3.Connection) -> Iterator[dict[str, Any]]:
    """The monitor numbers GPUs as rocm-smi does, and operations do not, so its number goes in the name."""
    rows = database.execute("SELECT deviceType, deviceId, monitorType, start, value FROM rocpd_monitor")
    for device_type, number, quantity, start, value in rows:
        name = f"{device_type}{identifier(number)}.{quantity}"
        yield {"name": name, "time_ns": moment(start), "value": real(value), "unit": MONITOR_UNITS.get(quantity)}
