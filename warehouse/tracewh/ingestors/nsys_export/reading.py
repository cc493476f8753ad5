"""One SQLite export, from its first table to its description."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from tracewh.errors import RefusedError
from tracewh.ingestors.base.api import Item, Rows, TraceInfo
from tracewh.ingestors.nsys_export import counters, cuda, events, left_out, nvtx, session, waits
from tracewh.ingestors.nsys_export.allocations import Allocations
from tracewh.ingestors.nsys_export.chunk import Context
from tracewh.ingestors.nsys_export.database import Export, damaged, open_export, process_of
from tracewh.ingestors.nsys_export.devices import read_devices
from tracewh.ingestors.nsys_export.late_ranges import LateRanges
from tracewh.limits import MAX_TIME_NS
from tracewh.names import short_digest
from tracewh.sources.json_array import Mapper

ROWS_AT_ONCE = 32_000


@dataclass
class _Seen:
    """What is known only when every span has been read."""

    rows: Counter[str] = field(default_factory=Counter)
    owners: set[int] = field(default_factory=set)
    cuda_owners: set[int] = field(default_factory=set)
    last_ns: int = -MAX_TIME_NS
    checksum: int = 0

    def add(self, part: events.Converted) -> None:
        self.rows[part.table] += part.rows_read
        self.owners |= part.owners
        self.cuda_owners |= part.owners if part.table.startswith(cuda.CUPTI) else set()
        self.last_ns = max(self.last_ns, part.last_ns)
        self.checksum = (self.checksum + part.checksum) % 2**64


class _Links:
    """Completes each span with what other rows say. Calls come before the waits that they made."""

    def __init__(self, export: Export, context: Context) -> None:
        self._ranges = LateRanges(export)
        self._waits = waits.Waits(export, context)
        self._allocations = Allocations(export, context)

    def completed(self, part: events.Converted) -> pa.Table:
        if part.table == nvtx.NAME:
            return self._ranges.hold_back(part.events)
        if part.table == cuda.CALLS:
            self._allocations.find_threads(part.events)
            return self._waits.with_records(part.events).drop_columns(cuda.CALL_KEY)
        return self._waits.linked(part.events) if part.table == waits.TABLE.name else part.events

    def remaining(self, last_ns: int) -> Iterator[Item]:
        yield from self._ranges.items(last_ns)
        yield from self._allocations.items()
        yield from self._waits.notes()


def read_export(path: Path, format_name: str, mapper: Mapper) -> Iterator[Item]:
    with open_export(path) as export:
        sizes = _table_sizes(export)
        context = Context(session.read_clock(export), read_devices(export), nvtx.read_domains(export))
        metadata, seen, links = session.read_metadata(export), _Seen(), _Links(export, context)
        tasks = [(table, span) for table in sizes for span in export.spans(table, ROWS_AT_ONCE)]
        for part in mapper(functools.partial(events.convert, path, context), tasks):
            seen.add(part)
            yield Rows("timeline", links.completed(part))
            yield from part.notes
        if dict(seen.rows) != sizes:
            raise damaged("some of its rows cannot be reached")
        yield from links.remaining(seen.last_ns)
        yield from counters.gpu_metrics(export, context)
        from_start = metadata.get("start_trigger", "Immediate") == "Immediate" and "exported_times" not in metadata
        yield from counters.device_memory(export, context, from_start)
        yield Rows.of("devices", context.devices.described)
        yield from context.devices.notes()
        yield from session.participants(export, seen.owners, set(map(process_of, seen.owners)))
        yield from session.profiler_warnings(export, set(map(process_of, seen.cuda_owners)))
        yield from left_out.notes(export, metadata)
        samples = export.count(counters.METRICS), export.count(counters.MEMORY)
    facts = (context.clock.origin_ns, context.devices.described, sizes, samples, seen.checksum)
    yield TraceInfo(
        format_name,
        origin_ns=context.clock.origin_ns,
        host=metadata.get("host"),
        metadata=metadata,
        identity=short_digest(f"nsys {facts}"),
    )


def _table_sizes(export: Export) -> dict[str, int]:
    """Of the tables of events that have rows."""
    if "StringIds" not in export.tables:
        raise RefusedError("the export lacks the table StringIds, which holds every name: export it again in full")
    sizes = {table: size for table in events.TABLES if (size := export.count(table))}
    for table in sizes:
        needed = {"start", "end", "eventType"} if table == nvtx.NAME else {"start", "end"}
        if missing := needed - export.columns(table).keys():
            raise damaged(f"{table} lacks the column {min(missing)}")
    if not sizes.keys() - cuda.HOST_RANGES["overhead"] and not export.count(counters.METRICS):
        raise RefusedError(left_out.nothing_to_read(export))
    return sizes
