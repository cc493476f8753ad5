"""The contract between an ingestor and the rest of tracewh.

An ingestor yields `Rows` and `Note`s, and closes each trace with a `TraceInfo`. It says what the file
says. Nesting, launches, operators, steps, classes, ids and short names are derived for it.

`facts` has the tables and columns that `Rows` may have.
"""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

import pyarrow as pa

from tracewh import native
from tracewh.sources.files import File
from tracewh.sources.json_array import Mapper
from tracewh.sources.source import Source

Severity = Literal["info", "warning", "repair", "loss"]
_PLAIN_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


@dataclass(frozen=True)
class Rows:
    table: str
    batch: pa.Table
    """Best a few thousand to a hundred thousand rows. Text may be dictionary-encoded."""

    @classmethod
    def of(cls, table: str, records: Sequence[Mapping[str, Any]]) -> Rows:
        """From one dictionary per row. They need not have the same keys."""
        names = dict.fromkeys(name for record in records for name in record)
        return cls(table, pa.table({name: _array([record.get(name) for record in records]) for name in names}))


def _array(values: list[Any]) -> pa.Array:
    """Left to guess a type, Arrow first searches the disk for modules that it might need, every time."""
    kinds = set(map(type, values)) - {type(None)}
    return pa.array(values, _PLAIN_TYPES.get(kinds.pop()) if len(kinds) == 1 else None if kinds else pa.null())


@dataclass(frozen=True)
class Note:
    """A row of `diagnostics`. Notes with one code are added up, under the first one's message."""

    severity: Severity
    """`--strict` refuses a trace that has a repair or a loss."""
    code: str
    message: str
    count: int = 1


@dataclass(frozen=True)
class TraceInfo:
    """Closes a trace: all that was yielded since the last one belongs to it."""

    format: str
    origin_ns: int | None = None
    """Dropped if the times that it leads to cannot be Unix time, so 0 means 'Unix time, perhaps'."""
    captured_at: datetime | None = None
    """In UTC, without a zone. By default it follows from origin_ns."""
    rank: int | None = None
    world_size: int | None = None
    host: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    partial: bool = False
    identity: str | None = None
    """Equal in every form of this one capture, such as a report and its export, and in no other."""


Item: TypeAlias = Rows | Note | TraceInfo


@dataclass(frozen=True)
class Bundle:
    """Files that form one capture."""

    files: Sequence[File]
    twins: Sequence[File] = ()
    """Other forms of the same capture, which are not read."""
    label: str | None = None
    """What tells it from other captures in its folder, such as its files' prefix. It names the run."""


@dataclass(frozen=True)
class Capture:
    sources: Sequence[Source]
    scratch: Path
    """A folder for temporary files, which is deleted afterwards."""
    map: Mapper
    """Like the built-in, but spread over processes if the capture is large."""
    map_in_threads: Mapper = builtins.map
    """The same in threads, for work that is mostly done outside the interpreter."""

    @property
    def source(self) -> Source:
        return self.sources[0]

    @property
    def map_compiled(self) -> Mapper:
        """For work that the compiled helpers do, if they are there."""
        return self.map_in_threads if native.library() else self.map


class Ingestor(Protocol):
    """A module. If its captures span files, it also has `group(files) -> Iterable[Bundle]`.

    `group` sees every file of a command, so it looks at `File.name` first and at `File.start` at most.
    A bundle goes to `read` without `recognise`. Either may raise `RefusedError` with the cause.
    """

    PRIORITY: int
    """Lower is asked first: 10 for a magic number, 20 to 40 for `Source.head`, 50 on for a search."""

    def recognise(self, source: Source) -> bool: ...

    def read(self, capture: Capture) -> Iterator[Item]: ...


def in_batches(table: str, records: Iterable[Mapping[str, Any]], size: int = 20_000) -> Iterator[Rows]:
    batch: list[Mapping[str, Any]] = []
    for record in records:
        batch.append(record)
        if len(batch) == size:
            yield Rows.of(table, batch)
            batch = []
    if batch:
        yield Rows.of(table, batch)
