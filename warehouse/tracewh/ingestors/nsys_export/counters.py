"""Sampled GPU metrics, and device memory over time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tracewh.ingestors.base.api import Item, Note, Rows, in_batches
from tracewh.ingestors.nsys_export import columns
from tracewh.ingestors.nsys_export.chunk import Context, integers
from tracewh.ingestors.nsys_export.database import Export, damaged, process_of

METRICS, MEMORY = "GPU_METRICS", "CUDA_GPU_MEMORY_USAGE_EVENTS"
SAMPLES_AT_ONCE = 50_000
GPU_OF_TYPE = 0xFF
ON_DEVICE = (2, 3, 5)
"""Device, array and static memory. Pinned memory is the host's, and managed memory moves."""
ALLOCATION = 0
MEMORY_COLUMNS = integers("start globalPid deviceId address bytes memKind memoryOperationType")


def gpu_metrics(export: Export, context: Context) -> Iterator[Item]:
    if not export.count(METRICS):
        return
    listed = export.records("TARGET_INFO_GPU_METRICS", typeId=pa.int64(), metricId=pa.int64(), metricName=pa.string())
    names = {(source, metric): name for source, metric, name in listed}
    for span in export.spans(METRICS, SAMPLES_AT_ONCE):
        rows = export.select(METRICS, {**integers("timestamp typeId metricId"), "value": pa.float64()}, span)
        for source in rows["typeId"].drop_null().unique().to_pylist():
            own = {metric: name for (of, metric), name in names.items() if of == source}
            yield from _samples(rows.filter(pc.equal(rows["typeId"], source)), source & GPU_OF_TYPE, own, context)


def _samples(rows: pa.Table, device: int, names: dict[int, str], context: Context) -> Iterator[Item]:
    try:
        times = pc.subtract_checked(rows["timestamp"], context.clock.shift_ns)
    except (pa.ArrowInvalid, OverflowError):
        raise damaged(f"{METRICS} holds a time beyond 64 bits") from None
    samples = {
        "name": columns.text_per_value(rows["metricId"], lambda metric: names.get(metric) or f"metric {metric}"),
        "time_ns": times,
        "value": rows["value"],
        # Other words in brackets are not always the unit of the stored value.
        "unit": columns.text_per_value(rows["metricId"], lambda m: "%" if "%]" in (names.get(m) or "") else None),
        "device": pa.repeat(device, rows.num_rows),
    }
    yield Rows("counters", pa.table(samples))


def device_memory(export: Export, context: Context, from_program_start: bool) -> Iterator[Item]:
    """The level is known only if every allocation was seen. Otherwise only its change is."""
    if not MEMORY_COLUMNS.keys() <= export.columns(MEMORY).keys() or not export.count(MEMORY):
        return
    rows = export.whole(MEMORY, MEMORY_COLUMNS).drop_null()
    rows = rows.filter(pc.is_in(rows["memKind"], pa.array(ON_DEVICE))).sort_by("start")
    exact = from_program_start and _frees_only_its_own(rows)
    yield from in_batches("counters", _levels(rows, "memory.allocated" if exact else "memory.change", context))
    if not exact:
        message = "memory may have been allocated before the capture began, so only memory.change is known"
        yield Note("info", "memory_level_unknown", message)


def _changes(rows: pa.Table) -> Iterator[tuple[int, int, int, int, int]]:
    for batch in rows.to_batches(SAMPLES_AT_ONCE):
        for time, owner, ordinal, address, size, _, operation in zip(*(c.to_pylist() for c in batch.columns)):
            yield time, process_of(owner), ordinal & 0xFFFFFFFF, address, size if operation == ALLOCATION else -size


def _frees_only_its_own(rows: pa.Table) -> bool:
    live: dict[tuple[int, int, int], int] = {}
    for _, pid, ordinal, address, change in _changes(rows):
        if change > 0:
            live[pid, ordinal, address] = change
        elif live.pop((pid, ordinal, address), 0) != -change:
            return False
    return True


def _levels(rows: pa.Table, name: str, context: Context) -> Iterator[dict[str, Any]]:
    levels: Counter[tuple[int, int]] = Counter()
    for time, pid, ordinal, _, change in _changes(rows):
        levels[pid, ordinal] += change
        if abs(time - context.clock.shift_ns) >> 63:
            raise damaged(f"{MEMORY} holds a time beyond 64 bits")
        yield {
            "name": name,
            "time_ns": time - context.clock.shift_ns,
            "value": float(levels[pid, ordinal]),
            "unit": "byte",
            "device": context.devices.physical(pid, ordinal),
            "pid": str(pid),
        }
