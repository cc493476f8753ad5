"""rocprofv3's JSON: one document, with an entry for each process."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from tracewh.errors import RefusedError
from tracewh.ingestors.base.api import Note
from tracewh.ingestors.base.json_columns import repair_notes
from tracewh.ingestors.rocprof import json_records as records
from tracewh.ingestors.rocprof.events import MARKER_DOMAIN, NO_NUMBER
from tracewh.ingestors.rocprof.json_outline import CutOffError, Value, Walker, read_span
from tracewh.ingestors.rocprof.json_records import Record
from tracewh.ingestors.rocprof.json_spans import Context, Span, converted, decoded
from tracewh.ingestors.rocprof.recording import (
    CALLS,
    DISPATCHES,
    VALUES,
    CounterPass,
    Recording,
    about_program,
    count,
    device_record,
    looked_up,
    summed,
    table_of,
    unknown_work,
)
from tracewh.sources.json_array import Mapper
from tracewh.sources.source import Source

T = TypeVar("T")
ENTRIES = re.compile(rb'"rocprofiler-sdk-tool"\s*:\s*(?=\[)')
SECTIONS = ("strings", "callback_records", "buffer_records")
KERNELS, MEMORY_COPIES = "buffer_records.kernel_dispatch", "buffer_records.memory_copy"
COUNTERS = "callback_records.counter_collection"
HOST_RECORDS = re.compile(r"buffer_records\.(?:\w+_api|memory_allocation|scratch_memory|ompt)")
GPU = 2


def recognise(source: Source) -> bool:
    return source.is_text and ENTRIES.search(source.head) is not None


def open_recordings(source: Source, mapper: Mapper = map) -> list[JsonRecording]:
    entries: list[dict[str, Value]] = []
    found = source.offset_of(ENTRIES)
    assert found
    cut_off = False
    with source.path.open("rb") as file:
        walker = Walker(file, found[1])
        try:
            for _ in walker.elements():
                entries.append({})
                _outline(walker, "", entries[-1])
        except CutOffError:
            cut_off = True
    recordings = [JsonRecording(source.path, parts, cut_off, mapper) for parts in entries]
    if cut_off and all(recording.is_empty for recording in recordings):
        raise RefusedError("it is cut off before its first whole event")
    return recordings


def _outline(walker: Walker, prefix: str, parts: dict[str, Value]) -> None:
    for key in walker.keys():  # noqa: SIM118
        if not prefix and key in SECTIONS:
            _outline(walker, f"{key}.", parts)
        elif value := walker.value():
            parts[prefix + key] = value


class JsonRecording(Recording):
    format = "rocprofv3_json"

    def __init__(self, path: Path, parts: dict[str, Value], cut_off: bool, mapper: Mapper) -> None:
        super().__init__()
        self._path, self._parts, self._cut_off, self._map = path, parts, cut_off, mapper
        self._repairs: dict[Span, Counter[str]] = {}
        filled = [name for name, part in parts.items() if part.cuts]
        self._host_records = [name for name in filled if HOST_RECORDS.fullmatch(name)]
        read = (KERNELS, MEMORY_COPIES, COUNTERS, *self._host_records)
        self._unread = [name for name in filled if name.startswith(SECTIONS[1:]) and name not in read]
        self.has_kernel_trace, self.has_counters = KERNELS in filled, COUNTERS in filled
        self.has_other_events = bool(self._host_records) or MEMORY_COPIES in filled
        self._read_metadata()
        self._read_agents()
        self._context = Context(
            self.pid, self._gpus, dict(enumerate(self._all("strings.buffer_records", records.Domain)))
        )
        self._symbols = self._read_symbols()

    def is_partial(self) -> bool:
        return self._cut_off

    def calls(self) -> Iterator[pa.Table]:
        messages = {message.key: message.value for message in self._all("strings.marker_api", records.Message)}
        for calls in (calls for name in self._host_records for calls in self._tables(name, self._context.calls)):
            is_marker = looked_up(calls["domain"], lambda domain: bool(MARKER_DOMAIN.fullmatch(domain)), pa.bool_())
            keys = pc.if_else(is_marker, calls["correlation_id"].fill_null(0), NO_NUMBER)
            texts = looked_up(keys, lambda key: messages.get(key) or None, pa.string())
            yield calls.set_column(CALLS.get_field_index("name"), "name", pc.coalesce(texts, calls["name"]))

    def copies(self) -> Iterator[pa.Table]:
        return self._tables(MEMORY_COPIES, self._context.copies)

    def dispatches(self) -> Iterator[pa.Table]:
        return map(self._with_symbols, self._tables(KERNELS, self._context.launches))

    def counter_passes(self) -> Iterator[CounterPass]:
        names = {counter.id.handle: counter.name for counter in self._all("counters", records.CounterInfo)}
        tables, values, first = [], [], 0
        for batch in self._batches(COUNTERS, records.Counted):
            launches = [
                msgspec.structs.replace(c.dispatch_data, thread_id=c.thread_id, stream_id=c.stream_id) for c in batch
            ]
            tables.append(self._with_symbols(self._context.launches(launches)))
            readings = [(row, value) for row, counted in enumerate(batch, first) for value in counted.records]
            columns = {
                "row": [row for row, _ in readings],
                "metric": [names.get(v.counter_id.handle) or f"counter {v.counter_id.handle}" for _, v in readings],
                "value": [value.value for _, value in readings],
            }
            values.append(summed(table_of(VALUES, columns)))
            first += len(batch)
        if tables:
            yield CounterPass(pa.concat_tables(tables), pa.concat_tables(values))

    def register_counts(self) -> Iterator[pa.Table]:
        yield self._symbols

    def notes(self) -> Iterator[Note]:
        yield from repair_notes(sum(self._repairs.values(), Counter()))
        message = f"records of these kinds are not stored: {', '.join(self._unread)}"
        yield Note("info", "records_not_read", message, len(self._unread))
        yield unknown_work(name.partition(".")[2] for name in self._unread if self._names_agents(name))

    def _names_agents(self, name: str) -> bool:
        start, stop = self._parts[name].spans()[0]
        with self._path.open("rb") as file:
            text = read_span(file, start, stop)
        return b'agent_id"' in text and b'"end_timestamp"' in text

    def _read_metadata(self) -> None:
        part = self._parts.get("metadata")
        if part and part.end:
            metadata = self._decoded((part.start, part.end), b"%b", records.Metadata)
            self.pid, self.host = count(metadata.pid, 63), metadata.node.hostname
            command = metadata.command if isinstance(metadata.command, str) else " ".join(metadata.command)
            self.metadata = about_program(command)

    def _read_agents(self) -> None:
        gpus = [agent for agent in self._all("agents", dict[str, Any]) if agent.get("type") == GPU]
        self._gpus: dict[int | None, int] = {}
        for position, agent in enumerate(gpus):
            number = count(agent.get("gpu_index"))
            number = position if number is None else number
            if isinstance(agent.get("id"), dict):
                self._gpus[count(agent["id"].get("handle"), 64)] = number
            self.devices.append(device_record(number, agent))

    def _read_symbols(self) -> pa.Table:
        """In the columns of a dispatch, with the kernel's id as dispatch_id."""
        tables = [DISPATCHES.empty_table()]
        for batch in self._batches("kernel_symbols", records.Symbol):
            columns = {
                "dispatch_id": [symbol.kernel_id for symbol in batch],
                "name": [symbol.formatted_kernel_name or symbol.kernel_name for symbol in batch],
                "registers": [symbol.arch_vgpr_count for symbol in batch],
                "accum_registers": [symbol.accum_vgpr_count for symbol in batch],
                "scalar_registers": [symbol.sgpr_count for symbol in batch],
            }
            tables.append(table_of(DISPATCHES, columns))
        symbols = pa.concat_tables(tables)
        self._symbol_rows = {kernel: row for row, kernel in enumerate(symbols["dispatch_id"].to_pylist())}
        return symbols.select(["name", "registers", "accum_registers", "scalar_registers"]).combine_chunks()

    def _with_symbols(self, launches: pa.Table) -> pa.Table:
        symbols = self._symbols.take(looked_up(launches["kernel_id"], self._symbol_rows.get, pa.int64()))
        parts = launches.drop_columns("kernel_id"), symbols
        return table_of(DISPATCHES, {name: part[name] for part in parts for name in part.column_names})

    def _tables(self, name: str, convert: Callable[[list[Record]], pa.Table]) -> Iterator[pa.Table]:
        spans = self._spans(name)
        for span, (table, repairs) in zip(spans, self._map(partial(converted, self._path, convert), spans)):
            self._repairs[span] = repairs
            yield table

    def _all(self, name: str, kind: type[T]) -> list[T]:
        return [item for batch in self._batches(name, kind) for item in batch]

    def _batches(self, name: str, kind: type[T]) -> Iterator[list[T]]:
        for span in self._spans(name):
            yield self._decoded(span, b"[%b]", list[kind])  # type: ignore[valid-type]

    def _spans(self, name: str) -> list[Span]:
        return self._parts[name].spans() if name in self._parts else []

    def _decoded(self, span: Span, frame: bytes, kind: type[T]) -> T:
        value, self._repairs[span] = decoded(self._path, span, frame, kind)
        return value
