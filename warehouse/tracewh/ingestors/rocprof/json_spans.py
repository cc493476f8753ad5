"""Turn a span of one of rocprofv3's arrays of records into a table. Any process can do one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
import pyarrow as pa

from tracewh.errors import RefusedError
from tracewh.ingestors.rocprof import json_records as records
from tracewh.ingestors.rocprof.json_outline import read_span
from tracewh.ingestors.rocprof.json_records import Handle, Record
from tracewh.ingestors.rocprof.recording import CALLS, COPIES, DISPATCHES, count, table_of
from tracewh.sources import json_repair

T = TypeVar("T")
Span = tuple[int, int]
# A string, which stays as it is, or the decimals of a whole number.
ZERO_DECIMALS = re.compile(rb'("(?:[^"\\]|\\.)*")|(?<=[0-9])\.0+(?![0-9eE])')
LAUNCHES = DISPATCHES.append(pa.field("kernel_id", pa.int64()))
"""Without what the kernel's symbol says."""
UNKNOWN = records.Domain()


@dataclass(frozen=True)
class Context:
    """It is sent with every span, so it has nothing that grows with the capture."""

    pid: int | None
    gpus: dict[int | None, int]
    domains: dict[int | None, records.Domain]

    def calls(self, batch: list[Record]) -> pa.Table:
        """A marker is named like its function."""
        columns = {
            "name": self._operations(batch),
            "domain": [self.domains.get(record.kind, UNKNOWN).kind for record in batch],
            "args": [_args(record) for record in batch],
        }
        return table_of(CALLS, {**columns, **self._allocations(batch), **self._common(batch)})

    def copies(self, batch: list[Record]) -> pa.Table:
        columns = {
            "name": self._operations(batch),
            "source": [self.gpus.get(record.src_agent_id.handle) for record in batch],
            "destination": [self.gpus.get(record.dst_agent_id.handle) for record in batch],
            "stream": [record.stream_id.handle for record in batch],
            "bytes": [record.bytes for record in batch],
        }
        return table_of(COPIES, {**columns, **self._common(batch)})

    def launches(self, batch: list[Record]) -> pa.Table:
        infos = [record.dispatch_info for record in batch]
        columns = {
            "kernel_id": [info.kernel_id for info in infos],
            "device": [self.gpus.get(info.agent_id.handle) for info in infos],
            "stream": [record.stream_id.handle for record in batch],
            "queue_id": [info.queue_id.handle for info in infos],
            "dispatch_id": [info.dispatch_id for info in infos],
            **{f"items_{axis}": [getattr(info.grid_size, axis) for info in infos] for axis in "xyz"},
            **{f"block_{axis}": [getattr(info.workgroup_size, axis) for info in infos] for axis in "xyz"},
            "shared_bytes": [info.group_segment_size for info in infos],
            "scratch_bytes": [info.private_segment_size for info in infos],
            "graph_exec_id": [_number(record.graph_exec_id) for record in batch],
            "graph_node_id": [_number(record.graph_node_id) for record in batch],
        }
        return table_of(LAUNCHES, {**columns, **self._common(batch)})

    def _allocations(self, batch: list[Record]) -> dict[str, list[int | None]]:
        if batch and batch[0].address is None:  # a batch is of one kind of record
            return {}
        return {
            "address": [count(_number(record.address), 63) for record in batch],
            "bytes": [record.allocation_size for record in batch],
            "device": [self.gpus.get(record.agent_id.handle) for record in batch],
        }

    def _common(self, batch: list[Record]) -> dict[str, list[int | None]]:
        return {
            "pid": [self.pid] * len(batch),
            "tid": [record.thread_id for record in batch],
            "correlation_id": [record.correlation_id.internal for record in batch],
            "start": [record.start_timestamp for record in batch],
            "end": [record.end_timestamp for record in batch],
        }

    def _operations(self, batch: list[Record]) -> list[str | None]:
        keys = [(record.kind, record.operation) for record in batch]
        names = {key: _operation(self.domains.get(key[0], UNKNOWN), key[1]) for key in set(keys)}
        return [names[key] for key in keys]


def converted(path: Path, convert: Callable[[list[Record]], pa.Table], span: Span) -> tuple[pa.Table, Counter[str]]:
    batch, repairs = decoded(path, span, b"[%b]", list[Record])
    return convert(batch), repairs


def decoded(path: Path, span: Span, frame: bytes, kind: type[T]) -> tuple[T, Counter[str]]:
    """With the repairs that it took."""
    with path.open("rb") as file:
        text = frame % read_span(file, *span).lstrip(b", \t\r\n")
    try:
        try:
            return _decode(text, kind), Counter()
        except (msgspec.DecodeError, UnicodeDecodeError):
            repairer = json_repair.Repairer(text)  # a derived counter that divides by zero is written as NaN
            return _decode(repairer.value(), kind), repairer.repairs
    except RecursionError:
        raise json_repair.nested_too_deep() from None
    except (msgspec.DecodeError, json_repair.CutOffError, json_repair.BeyondRepairError) as error:
        cause = f" ({error})" if str(error) else ""
        raise RefusedError(f"its JSON is damaged between bytes {span[0]} and {span[1]}{cause}") from None


def _operation(domain: records.Domain, number: int | None) -> str | None:
    return domain.operations[number] if number is not None and 0 <= number < len(domain.operations) else domain.kind


def _decode(text: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError:
        # A script has written 12 as 12.0. Read as a float, a large time would lose its last digits.
        return msgspec.json.decode(ZERO_DECIMALS.sub(rb"\1", text), type=kind, strict=False)


def _number(value: int | str | Handle | None) -> int | str | None:
    return value.handle if isinstance(value, Handle) else value


def _args(record: Record) -> str | None:
    args = record.args if isinstance(record.args, dict) else {arg.name: arg.value for arg in record.args}
    if record.allocation_size is not None:
        args = {**args, "bytes": record.allocation_size}
    return msgspec.json.encode(args).decode() if args else None
