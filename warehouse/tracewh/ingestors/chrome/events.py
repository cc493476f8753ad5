"""Turn a piece of the event array into Arrow rows. This is the hot path, and runs in many processes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracewh.ingestors.base.api import Item, Note, Rows
from tracewh.ingestors.base.chrome_events import (
    INT32,
    Event,
    Record,
    Track,
    counter_samples,
    integer,
    process_labels,
    text,
    track_names,
)
from tracewh.ingestors.base.json_columns import ABSENT
from tracewh.ingestors.chrome import collectives, gpu_work, kinds, memory, recorded
from tracewh.ingestors.chrome.batch import Batch
from tracewh.ingestors.chrome.ranks import Ranks
from tracewh.ingestors.chrome.scanning import PAIRED, Scanned, Values, combinations, of_events, scan

GPU_COUNTER_TRACK = re.compile(r"GPU ([0-9]{1,6}) Counters$")
# Their pid is the device.
DEVICE_COUNTERS = ("mtia_counters", "xpu_scope_profiler")


@dataclass
class Piece:
    items: list[Item] = field(default_factory=list)
    unpaired: bytes = b"[]"
    """Begin and end events, whose partners may be in other pieces."""
    names: dict[Track, str] = field(default_factory=dict)
    labels: dict[str | None, str] = field(default_factory=dict)


def convert(ranks: Ranks, array: bytes) -> Piece:
    on_timeline, others, flows = scan(array)
    piece = Piece(list(_items(on_timeline, ranks)))
    if flows:
        message = "flow arrows are not stored; launches are linked by correlation id instead"
        piece.items.append(Note("info", "flows_skipped", message, flows))
    if phaseless := sum(e.ph is None and e != Event() for e in others):
        piece.items.append(Note("loss", "event_without_phase", "an event with no ph was dropped", phaseless))
    if samples := [_placed(event, sample) for event, sample in counter_samples(others)]:
        piece.items.append(Rows.of("counters", samples))
    piece.unpaired = msgspec.json.encode([_present_fields(e) for e in others if e.ph in PAIRED])
    piece.names, piece.labels = dict(track_names(others)), dict(process_labels(others))
    return piece


def timeline(events: Sequence[Event], ranks: Ranks) -> Iterator[Item]:
    return _items(of_events(events), ranks) if events else iter(())


def _items(events: Scanned, ranks: Ranks) -> Iterator[Item]:
    if not len(events.args):
        return
    values = events.values
    names, categories, tids = (values[name].mapped(text, pa.string()) for name in ("name", "cat", "tid"))
    kind = _kinds(values)
    kinds.refine(kind, names, categories)
    batch = Batch(kind, names, categories, events.args, values)
    gpu_work.add_columns(batch)
    allocations = recorded.add_columns(batch)
    _add_ranks(batch, ranks)
    columns = {
        "kind": pa.DictionaryArray.from_arrays(kind, kinds.KIND_NAMES),
        "name": names,
        "category": categories,
        # On a GPU row, pid holds the device.
        "pid": values["pid"].where(~batch.is_kind(*kinds.ON_GPU)).mapped(text, pa.string()),
        "tid": tids,
        "start_ns": events.start_ns,
        "duration_ns": _without(events.duration_ns, batch.is_kind("instant")),
        "args": events.args,
    }
    table = pa.table(columns | batch.columns)
    yield Rows("timeline", table)
    yield from memory.counters(allocations, table)
    message = "an all-to-all range records only its input, which is taken as its size; its output may be larger"
    yield Note("info", "collective_input_only", message, collectives.count_sized_by_input(batch))


def _kinds(values: dict[str, Values]) -> np.ndarray:
    """Thousands of events share a few combinations of phase, category and pid."""
    tracks, inverse = combinations([values[name] for name in ("ph", "cat", "pid")], slice(None))
    return np.array([kinds.of_track(*map(text, track)) for track in tracks], np.int32)[inverse]


def _add_ranks(batch: Batch, ranks: Ranks) -> None:
    """TraceLens and our own exports put the rank in each event's args, and other mergers in its pid."""
    batch.integers("rank", batch.values["rank"].integers(INT32), batch.values["rank"].is_given)
    if ranks:
        of_pid = batch.values["pid"].mapped(lambda pid: ranks.of(text(pid)), pa.int32())
        of_pid = pc.if_else(batch.values["pid"].is_given, of_pid, pa.scalar(ranks.of(None), pa.int32()))
        batch.columns["rank"] = pc.coalesce(of_pid, batch.columns.get("rank", of_pid))


def _without(values: pa.Array, rows: np.ndarray) -> pa.Array:
    return values.take(pa.array(np.arange(len(rows)), mask=rows)) if rows.any() else values


def _present_fields(event: Event) -> Record:
    return {name: value for name, value in msgspec.structs.asdict(event).items() if value != ABSENT}


def _placed(event: Event, sample: Record) -> Record:
    track = GPU_COUNTER_TRACK.search(sample["pid"] or "")
    device = integer(track[1] if track else event.pid if event.cat in DEVICE_COUNTERS else None, INT32)
    return sample if device is None else sample | {"device": device, "pid": None}
