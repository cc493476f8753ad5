"""The SQLite file of `nvprof -o` and of the Visual Profiler: one process's CUPTI records, on the Unix clock."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tracewh.errors import RefusedError
from tracewh.ingestors.base import facts, nvtx
from tracewh.ingestors.base.api import Item, Note, Rows, TraceInfo, in_batches
from tracewh.ingestors.nvprof import activities, host_events, ranges
from tracewh.ingestors.nvprof.tables import PREFIX, Tables
from tracewh.ingestors.nvprof.traces import PAGE_FAULTS
from tracewh.sources import sqlite
from tracewh.sources.source import Source

OF_COUNTERS = {"METRIC", "EVENT", "METRIC_INSTANCE", "EVENT_INSTANCE", "PC_SAMPLING", "INSTRUCTION_EXECUTION"}
ALSO_READ = {"MARKER", "OVERHEAD", "SYNCHRONIZATION", "CUDA_EVENT"}
DEVICE = {
    "device": "id",
    "sm_count": "numMultiprocessors",
    "memory_bytes": "globalMemorySize",
    "warp_size": "numThreadsPerWarp",
    "max_blocks_per_sm": "maxBlocksPerMultiprocessor",
    "registers_per_sm": "maxRegistersPerMultiprocessor",
    "shared_bytes_per_sm": "maxSharedMemoryPerMultiprocessor",
    "name": "name",
    "warps": "maxWarpsPerMultiprocessor",
    "major": "computeCapabilityMajor",
    "minor": "computeCapabilityMinor",
}
COUNTERS = (
    "its kernels were replayed for counters, which it holds under ids that only nvprof can name; "
    "to have them, also ingest what `nvprof --csv -i FILE` prints"
)
GRAPH_LEVEL = "a CUDA graph was recorded as a whole: its time counts as busy, but its kernels were not recorded"


def is_of_nvprof(tables: frozenset[str]) -> bool:
    has_activities = any(name.startswith(PREFIX) for name in tables)
    return has_activities and "StringTable" in tables and "StringIds" not in tables


def read(source: Source) -> Iterator[Item]:
    with sqlite.connect(source) as connection:
        tables = Tables(connection)
        if tables.with_rows.isdisjoint({*activities.READERS, "MARKER"}):
            raise RefusedError("nvprof recorded no kernel, copy, call or range in it")
        yield from _events(tables, _sole_process(tables))
        yield Rows.of(
            "devices", [_device(tables, dict(zip(DEVICE, row))) for row in tables.rows("DEVICE", *DEVICE.values())]
        )
        yield from _left_out(tables)
    yield TraceInfo("nvprof_sqlite", origin_ns=0)


def _events(tables: Tables, pid: str | None) -> Iterator[Item]:
    last_ns = max((at or 0 for (at,) in tables.rows("MARKER", "timestamp")), default=0)
    for table, reader in activities.READERS.items():
        is_replayed = table == "KERNEL" and not OF_COUNTERS.isdisjoint(tables.with_rows)
        for columns in reader(tables, table):
            last_ns = max(last_ns, pc.max(pc.add(columns["start_ns"], columns["duration_ns"])).as_py() or 0)
            yield _rows("replay" if is_replayed else "timeline", {"pid": pid, **columns})
    faults: Counter[str] = Counter()
    yield from nvtx.timeline_of(host_events.markers(tables, last_ns, faults))
    yield from ranges.notes(faults["unclosed"], faults["unopened"])
    if not OF_COUNTERS & tables.with_rows:  # a replay has no timeline on which these could lie
        yield from in_batches("timeline", host_events.overheads(tables))
        yield from in_batches("timeline", ({"pid": pid, **wait} for wait in host_events.Waits(tables).events()))


def _rows(table: str, columns: activities.Columns) -> Rows:
    """A plain text stands for a column of it."""
    length = len(columns["start_ns"])
    wanted = {name: value for name, value in columns.items() if name in facts.TABLES[table] and value is not None}
    arrays = {name: pa.repeat(value, length) if isinstance(value, str) else value for name, value in wanted.items()}
    for name, array in arrays.items():
        if facts.TABLES[table][name] == facts.INT and max(map(abs, _extremes(array))) >= 2**31:
            raise RefusedError(f"the nvprof database is damaged: it has an impossible {name}")
    return Rows(table, pa.table(arrays))


def _extremes(numbers: pa.ChunkedArray) -> list[int]:
    return [value or 0 for value in pc.min_max(numbers).as_py().values()]


def _sole_process(tables: Tables) -> str | None:
    """GPU work does not name its process, but nvprof writes a file for each."""
    pids = {host_events.owner(*row).get("pid") for row in tables.rows("NAME", "objectKind", "objectId")} - {None}
    return pids.pop() if len(pids) == 1 else None


def _device(tables: Tables, row: dict[str, Any]) -> dict[str, Any]:
    """A limit of 0 is one that this version did not record."""
    warps, major, minor = (row.pop(key) for key in ("warps", "major", "minor"))
    row["max_threads_per_sm"] = (warps or 0) * (row["warp_size"] or 0)
    name, device = tables.string(row.pop("name")), row.pop("device")
    limits = {
        key: value for key, value in row.items() if 0 < (value or 0) < (2**63 if key == "memory_bytes" else 2**31)
    }
    return {**limits, "device": device, "name": name, "vendor": "nvidia", "arch": f"{major}.{minor}" if major else None}


def _left_out(tables: Tables) -> Iterator[Note]:
    others = sorted(tables.with_rows - {*activities.READERS, *ALSO_READ})
    unread = [table for table in others if {"start", "timestamp"}.intersection(tables.columns(table))]
    yield Note("info", "tables_not_read", f"these tables of events are not read: {', '.join(unread)}", len(unread))
    kinds = tables.rows("UNIFIED_MEMORY_COUNTER", "counterKind")
    yield Note("info", "page_faults_not_read", PAGE_FAULTS, sum(kind not in activities.MIGRATIONS for (kind,) in kinds))
    yield Note("warning", "counters_not_read", COUNTERS, int(not OF_COUNTERS.isdisjoint(tables.with_rows)))
    yield Note("warning", "graph_level", GRAPH_LEVEL, sum(1 for _ in tables.rows("GRAPH_TRACE", "graphId")))
