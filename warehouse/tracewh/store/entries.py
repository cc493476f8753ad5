"""What the manifest knows of one trace."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec

from tracewh.catalog.model import OWN_TOPIC, Relation, family_of
from tracewh.catalog.storage_sql import BATCHES_FOLDER, TRACES_FOLDER
from tracewh.derive.options import DeriveOptions
from tracewh.errors import UsageError
from tracewh.names import short_digest

TimeSource = Literal["given", "capture", "file"]
Key = tuple[str, object]
"""Something that traces are looked up by, such as ("run", "nightly-42")."""
MAX_RUN_BYTES = 250
SHORTEST_ID = 6
OPEN_BELOW = 0.5
NO_BATCH = 0
FOLDER = re.compile(rf"{TRACES_FOLDER}/[0-9a-f]{{2}}/[0-9a-f]+-\d+|{BATCHES_FOLDER}/\d+")
"""The name of a trace's folder, or of a batch."""
OF_BATCH = ("batch", "batch_fill", "summaries", "run_summaries", "members", "has_checksums", "remade", "lost")
"""The fields of an entry that change when it moves to another batch."""


class Lines(msgspec.Struct, gc=False):
    """A text file that may be another's start, or have another as its start."""

    digest: str
    count: int
    crc: int
    """Of all its lines."""
    rungs: list[str]
    """Hashes of its first 1, 2, 3, 4, 6, 9... lines. A file that it starts with shares all of its own with it."""


class Origin(msgspec.Struct, omit_defaults=True, gc=False):
    """What tells whether a capture has been seen, in whole, in part or in another form."""

    digest: str
    source: str = ""
    """The file that it was read from, or the folder of several."""
    traces: int = 1
    stamp: str | None = None
    """Of its files' paths, sizes and times: while it is the same, they need not be read again."""
    head: str | None = None
    """The digest of its first 64 KiB, if it is longer."""
    partial_bytes: int = 0
    """Its length, if it is cut off."""
    parts: list[str] = []
    """Its files' digests, if it has several."""
    identity: str | None = None
    lines: list[Lines] = []
    """For each of its files that is text, the longest first."""

    def trace_id(self, position: int) -> str:
        return short_digest(f"{self.digest}:{position}") if position else self.digest


class Rank(msgspec.Struct, gc=False):
    """What tells which job a rank belongs to, if its run was not named."""

    job: str
    """Equal for the ranks of one job: a digest of their folder, number and labels."""
    hardware: str
    began: datetime | None

    @classmethod
    def of(cls, job: str, devices: Iterable[Mapping[str, Any]], began: datetime | None) -> Rank:
        return cls(job, " + ".join(sorted({device["name"] for device in devices if device.get("name")})), began)

    def key(self, hours_later: int = 0) -> Key:
        hour = self.began and (self.began - datetime.min).total_seconds() // 3600 + hours_later
        return "job", f"{self.job} {hour}"


class Entry(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    """`schema/_log.sql` describes the fields that SQL reads."""

    run: str
    trace_id: str
    gen: int
    time: datetime
    time_source: TimeSource
    labels: dict[str, str]
    origin: Origin
    format: str
    reader_version: int
    options: DeriveOptions
    versions: dict[str, int] = {}
    rules: str = ""
    tables: list[str] = []
    events: int = 0
    rank: int | None = None
    world_size: int | None = None
    of_job: Rank | None = None
    batch: int = NO_BATCH
    batch_fill: float = 1.0
    """The size of its batch, as a share of the most that one may hold."""
    summaries: list[str] = []
    run_summaries: list[str] = []
    details: list[str] = []
    """The files of its folder that were computed from its tables, without their suffix."""
    members: str = ""
    """The state of the run that `run_summaries` were computed in."""
    has_checksums: bool = False
    """Whether its rows have been under a checksum since they were computed. Those of version 0.1 have not."""
    is_pruned: bool = False
    remade: list[str] = []
    """Those of its summaries that were made from the others after it was pruned."""
    lost: list[str] = []
    """The families of summaries that its run has lost to damage since it was pruned."""
    replaces: list[str] = []
    """The traces whose place it took, such as a cut-off copy."""
    edited: dict[str, int] = {}
    """See `said.py`."""

    @property
    def folder(self) -> str:
        return f"{TRACES_FOLDER}/{self.trace_id[:2]}/{self.trace_id}-{self.gen}"

    @property
    def batch_folder(self) -> str:
        return f"{BATCHES_FOLDER}/{self.batch}"

    @property
    def folders(self) -> list[str]:
        """Those that hold its files."""
        own = [] if self.is_pruned else [self.folder]
        return own if self.batch == NO_BATCH else [*own, self.batch_folder]

    @property
    def batch_stems(self) -> list[str]:
        """Version 0.1 listed the critical path among them, though it lay in the trace's folder."""
        return [stem for stem in (*self.summaries, *self.run_summaries) if family_of(stem) != "_path"]

    def file_of(self, stem: str) -> str:
        return f"{self.batch_folder}/{stem}.parquet"

    @property
    def detail_names(self) -> list[str]:
        """Of the files, within its folder."""
        return [f"{name}.parquet" for name in self.details]

    @property
    def detail_files(self) -> list[str]:
        return [f"{self.folder}/{name}" for name in self.detail_names]

    def file_with(self, relation: Relation) -> str | None:
        """The file that has its rows of a stored relation, if it has one."""
        if relation.is_batched:
            return self.file_of(relation.stem) if relation.stem in (*self.summaries, *self.run_summaries) else None
        if relation.storage == "detail":
            name = next((name for name in self.details if name.startswith(f"{relation.stem}-")), None)
        else:
            name = relation.name if relation.name in self.tables else None
        return f"{self.folder}/{name}.parquet" if name and not self.is_pruned else None

    def has_facts_of(self, other: Entry) -> bool:
        return (self.gen, self.is_pruned) == (other.gen, other.is_pruned)

    def has_files_of(self, other: Entry) -> bool:
        return self.has_facts_of(other) and self.batch == other.batch

    def without_summaries(self) -> Entry:
        return msgspec.structs.replace(self, summaries=[], run_summaries=[], details=[], members="")

    def keys(self) -> Iterator[Key]:
        origin = self.origin
        yield from (trace_key(self.trace_id), ("run", self.run), ("batch", self.batch), ("digest", origin.digest))
        known = (("stamp", origin.stamp), ("head", origin.head), ("identity", origin.identity))
        yield from (key for key in known if key[1])
        yield from (("replaces", trace_id) for trace_id in self.replaces)
        yield from (("part", part) for part in origin.parts)
        yield from (("rung", rung) for lines in origin.lines for rung in lines.rungs)
        yield from (("last rung", lines.rungs[-1]) for lines in origin.lines[:1])
        flags = (("partial", origin.partial_bytes > 0), ("open", self.batch_fill < OPEN_BELOW))
        yield from (key for key in flags if key[1])
        if self.of_job:
            yield self.of_job.key()


def trace_key(trace_id: str) -> Key:
    """By the id's start, which is all that a user need give."""
    return "trace", trace_id[:SHORTEST_ID]


def members_of(run: Sequence[Entry], run_summaries: Iterable[str]) -> str:
    """A digest of all that a run's summaries follow from. A user's own may also read its name, labels and time.

    It covers the details, so a run has summaries only while all its details are those that were computed with them.
    """
    if is_pruned(run):
        return short_digest(repr(sorted(entry.gen for entry in run)))
    details = "".join(sorted(name for entry in run for name in entry.details))
    if any(stem.startswith(f"{OWN_TOPIC}-") for stem in run_summaries):
        said = sorted((e.gen, e.run, sorted(e.labels.items()), e.time, e.time_source) for e in run)
        return short_digest(repr(said) + details)
    return short_digest(repr(sorted(entry.gen for entry in run)) + details)


def is_pruned(run: Iterable[Entry]) -> bool:
    """A run is, until each of its traces has its events back."""
    return any(entry.is_pruned for entry in run)


def holder_of(run: Iterable[Entry]) -> Entry:
    """The trace with which a run's summaries are stored, or would be."""
    return max(run, key=lambda entry: (entry.is_pruned, len(entry.run_summaries), entry.trace_id))


def by_run(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    runs: dict[str, list[Entry]] = {}
    for entry in entries:
        runs.setdefault(entry.run, []).append(entry)
    return runs


def check_run_name(run: str) -> str:
    run = storable_text(run)
    if not run.strip():
        raise UsageError("a run's name cannot be empty")
    if len(run.encode()) > MAX_RUN_BYTES:
        raise UsageError(f"the run name {run[:40]}... is longer than the limit of {MAX_RUN_BYTES} bytes; shorten it")
    return run


def checked_labels(labels: Mapping[str, object]) -> dict[str, str]:
    if "" in labels:
        raise UsageError("a label needs a name: write KEY=VALUE")
    return {storable_text(key): storable_text(str(value)) for key, value in labels.items()}


def storable_text(text: str) -> str:
    """Paths and arguments may hold bytes that are not UTF-8."""
    return os.fsencode(text).decode(errors="replace")


def new_id() -> int:
    """For a generation or a batch. It fits a double, so that any JSON reader keeps it."""
    return secrets.randbelow(2**53 - 1) + 1
