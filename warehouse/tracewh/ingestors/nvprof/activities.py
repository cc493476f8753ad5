"""The database's kernels, copies and calls as timeline rows. Its codes are those of CUPTI's activity records."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tracewh.ingestors.base.encoded import for_each
from tracewh.ingestors.base.transfers import describe_transfer
from tracewh.ingestors.nvprof import calls
from tracewh.ingestors.nvprof.tables import Tables

Columns = dict[str, Any]
TIMES = {"start": "start", "end": "end"}
ON_GPU = {**TIMES, "device": "deviceId", "stream": "streamId", "correlation_id": "correlationId"}
OF_KERNEL = {
    **{f"{part}_{axis}": f"{part}{axis.upper()}" for part in ("grid", "block") for axis in "xyz"},
    "name": "name",
    "registers": "registersPerThread",
    "static": "staticSharedMemory",
    "dynamic": "dynamicSharedMemory",
    "graph_node_id": "graphNodeId",
}
ROUTES = dict(enumerate(("HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"), 1))
FROM_HOST, TO_HOST = (1, 3, 9), (2, 4)
HOST_MEMORY = {1: "pageable", 2: "pinned", 5: "managed", 7: "managed"}
MIGRATIONS = {1: "HtoD", 2: "DtoH", 8: "DtoD"}
MIGRATES_TO_HOST = 2


def kernels(tables: Tables, table: str) -> Iterator[Columns]:
    for columns in _timed(tables, table, ON_GPU | OF_KERNEL, "name"):
        if table == "CDP_KERNEL":  # launched on the GPU, under its parent's id
            del columns["correlation_id"]
        columns["shared_bytes"] = pc.add(columns.pop("static"), columns.pop("dynamic"))
        names = for_each(columns["name"], lambda number: tables.string(number) or "<unnamed>")
        yield {**columns, "kind": "kernel", "name": names, "graph_node_id": _unless_zero(columns["graph_node_id"])}


def copies(tables: Tables, table: str) -> Iterator[Columns]:
    own = {"route": "copyKind", "source": "srcKind", "target": "dstKind", "bytes": "bytes"}
    for columns in _timed(tables, table, ON_GPU | own, "copyKind"):
        routes, source, target = (columns.pop(key) for key in ("route", "source", "target"))
        from_host, to_host = (pc.is_in(routes, pa.array(codes)) for codes in (FROM_HOST, TO_HOST))
        host_side = pc.if_else(from_host, source, pc.if_else(to_host, target, None))
        yield {
            **columns,
            "kind": "transfer",
            "transfer_kind": "memcpy",
            "name": for_each(routes, _copy_name),
            "direction": for_each(routes, lambda route: describe_transfer(_copy_name(route))[1]),
            "host_memory": for_each(host_side, HOST_MEMORY.get),
        }


def _copy_name(route: int) -> str:
    return f"[CUDA memcpy {ROUTES.get(route, 'Unknown')}]"


def fills(tables: Tables, table: str) -> Iterator[Columns]:
    for columns in _timed(tables, table, ON_GPU | {"bytes": "bytes"}):
        yield {**columns, "kind": "transfer", "transfer_kind": "memset", "name": "[CUDA memset]"}


def migrations(tables: Tables, table: str) -> Iterator[Columns]:
    """The same table holds page faults, which move nothing."""
    own = {"route": "counterKind", "bytes": "value", "source": "srcId", "target": "dstId"}
    for every in _timed(tables, table, TIMES | own, "counterKind"):
        moves = pc.is_in(every["route"], pa.array(MIGRATIONS))
        columns = {key: column.filter(moves) for key, column in every.items()}
        routes, source, target = (columns.pop(key) for key in ("route", "source", "target"))
        yield {
            **columns,
            "kind": "transfer",
            "transfer_kind": "memcpy",
            "name": for_each(routes, lambda route: f"[Unified Memory Memcpy {MIGRATIONS[route]}]"),
            "direction": for_each(routes, MIGRATIONS.get),
            "host_memory": for_each(routes, lambda route: "managed" if "H" in MIGRATIONS[route] else None),
            "device": pc.if_else(pc.equal(routes, MIGRATES_TO_HOST), source, target),
        }


def graphs(tables: Tables, table: str) -> Iterator[Columns]:
    for columns in _timed(tables, table, ON_GPU | {"name": "graphId"}):
        yield {**columns, "kind": "graph", "name": for_each(columns["name"], lambda number: f"CUDA graph {number}")}


def host_calls(tables: Tables, table: str) -> Iterator[Columns]:
    names = calls.names("driver" if table == "DRIVER" else "runtime")
    own = {"name": "cbid", "pid": "processId", "tid": "threadId", "correlation_id": "correlationId"}
    for columns in _timed(tables, table, TIMES | own, "cbid"):
        yield {
            **columns,
            "kind": "runtime_call",
            "category": table,
            "name": for_each(columns["name"], lambda number: names.get(number, f"{table.lower()} call {number}")),
            **{key: for_each(columns[key], unsigned) for key in ("pid", "tid")},
        }


def unsigned(number: int | None) -> str | None:
    """nvprof writes the 32 bits of a thread's id as a signed number, and prints them unsigned."""
    return None if number is None else str(number & 0xFFFFFFFF)


def _timed(tables: Tables, table: str, wanted: dict[str, str], *needed: str) -> Iterator[Columns]:
    """CUPTI writes 0 for a time that it had no room to record."""
    tables.require(table, "start", "end", *needed)
    for batch in tables.batches(table, wanted):
        columns = dict(zip(batch.column_names, batch.columns))
        start, end = _unless_zero(columns.pop("start")), _unless_zero(columns.pop("end"))
        yield {**columns, "start_ns": start, "duration_ns": pc.subtract(end, start)}


def _unless_zero(numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(numbers, 0), None, numbers)


READERS = {
    "RUNTIME": host_calls,
    "DRIVER": host_calls,
    "CONCURRENT_KERNEL": kernels,
    "KERNEL": kernels,
    "CDP_KERNEL": kernels,
    "MEMCPY": copies,
    "MEMCPY2": copies,
    "MEMSET": fills,
    "UNIFIED_MEMORY_COUNTER": migrations,
    "GRAPH_TRACE": graphs,
}
