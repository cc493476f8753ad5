"""Chrome trace JSON: PyTorch (Kineto) of every era, on any device, and other producers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

from tracewh.ingestors.base.api import Capture, Item, Note, Rows
from tracewh.ingestors.base.json_columns import repair_notes
from tracewh.ingestors.chrome import header
from tracewh.ingestors.chrome.events import convert
from tracewh.ingestors.chrome.host_copies import HostCopies
from tracewh.ingestors.chrome.phases import Pairing, TrackNames
from tracewh.ingestors.chrome.ranks import Ranks, find_ranks
from tracewh.ingestors.chrome.recorded import facts_in_args
from tracewh.ingestors.chrome.unknown_work import UnknownWork
from tracewh.sources import trace_json
from tracewh.sources.json_array import read_array
from tracewh.sources.source import Source

__all__ = ["PRIORITY", "facts_in_args", "read", "recognise"]
PRIORITY = 50
SPAN_BYTES = 8 << 20
"""Besides its events, each span costs some milliseconds in hundreds of calls of Arrow and numpy."""


def recognise(source: Source) -> bool:
    return trace_json.has_events(source)


def read(capture: Capture) -> Iterator[Item]:
    envelope = trace_json.open_envelope(capture.source)
    ranks = find_ranks(capture.source, envelope.events_start) if envelope else Ranks()
    while envelope:
        yield from _read_trace(capture, envelope, ranks)
        following = trace_json.open_envelope(capture.source, envelope.end)
        stop = following.events_start if following else None
        stray = trace_json.count_events_between(capture.source, envelope.end, stop)
        yield Note("loss", "events_outside", "an event stands after the end of the trace, and was dropped", stray)
        yield from header.describe(envelope, ranks)
        envelope = following


def _read_trace(capture: Capture, envelope: trace_json.Envelope, ranks: Ranks) -> Iterator[Item]:
    pairing, names, copies, unknown = Pairing(ranks), TrackNames(), HostCopies(), UnknownWork()
    labels: dict[str | None, str] = {}
    repairs: Counter[str] = Counter()
    spans = read_array(
        capture.source.path, envelope.events_start, partial(convert, ranks), capture.map_compiled, SPAN_BYTES
    )
    for span in spans:
        repairs += span.repairs
        yield from _watched([*span.value.items, *pairing.add(span.value.unpaired)], copies, unknown)
        names.update(span.value.names)
        labels.update(span.value.labels)
    if span.closed:
        envelope.close(span.end)
    else:
        envelope.end, envelope.cut_off = span.end, True
    yield from _watched(pairing.finish(), copies, unknown)
    yield from copies.finish(envelope.keys)
    yield unknown.note(names, labels)
    yield from ranks.notes()
    yield from names.rows()
    yield from repair_notes(repairs + envelope.repairs)
    if envelope.lost_keys and not envelope.cut_off:
        yield Note("loss", "unreadable_header", "the keys around the events are damaged, so some are lost")


def _watched(items: Iterable[Item], copies: HostCopies, unknown: UnknownWork) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Rows) and item.table == "timeline":
            unknown.watch(item.batch)
            yield Rows("timeline", copies.without_them(item.batch))
        else:
            yield item
