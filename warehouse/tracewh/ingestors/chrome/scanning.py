"""Events as columns of codes: by the compiled scanner, or by the reader that is its reference.

A code from 0 up is that whole number, `NONE` is an absent value or null, and a lower one stands for a piece of JSON.
So each distinct value is decoded once, and no object is made for an event.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from tracewh import native
from tracewh.ingestors.base.chrome_events import DECODER, FLOWS, INT64, Event, integer
from tracewh.ingestors.base.encoded import values_at, with_nulls
from tracewh.ingestors.base.json_columns import ABSENT, compact_json, nanoseconds

NONE = -1
PAIRED = frozenset("BEbeSF")
SPECIAL = PAIRED | {"M", "C", None}
FIELDS = ("ph", "cat", "name", "pid", "tid")
KEYS = {
    "rank": "rank",
    "external": "External id",
    "early_external": "external id",
    "sequence": "Sequence number",
    "correlation": "correlation",
    "dims": "Input Dims",
    "early_dims": "Input dims",
    "types": "Input type",
    "values": "Concrete Inputs",
    "strides": "Input Strides",
    "collective": "Collective name",
    "grid": "grid",
    "block": "block",
    "shared": "shared memory",
    "device": "device",
    "stream": "stream",
    "size": "bytes",
    "registers": "registers per thread",
    "occupancy": "est. achieved occupancy %",
    "graph_node": "graph node id",
    # Only our own exports have these.
    "op_name": "tracewh operator",
    "grid_unit": "tracewh grid unit",
    "route": "tracewh route",
}
"""The args that many events have. Rare events are decoded one by one."""
MOST_DIGITS = 18
LEAST_EVENT_BYTES = 40
"""Shorter events on average go to the reference, as do more distinct values than one for so many bytes."""
_Known: Any = msgspec.defstruct("Known", [(name, msgspec.Raw, ABSENT) for name in KEYS], rename=KEYS, gc=False)
_ALL_KNOWN = msgspec.json.Decoder(list[_Known])
_ANY = msgspec.json.Decoder(float_hook=float)


@dataclass
class Values:
    """One field of some events."""

    codes: np.ndarray
    tokens: list[bytes]

    def __or__(self, other: Values) -> Values:
        return Values(np.where(self.is_given, self.codes, other.codes), self.tokens)

    @property
    def is_given(self) -> np.ndarray:
        return self.codes != NONE

    def where(self, chosen: np.ndarray) -> Values:
        return Values(np.where(chosen, self.codes, NONE), self.tokens)

    def decoded(self, code: int) -> Any:
        return code if code >= 0 else None if code == NONE else _ANY.decode(self.tokens[-2 - code])

    def distinct(self) -> tuple[list[int], np.ndarray]:
        """The codes that are given, and each event's position among them."""
        positions = np.full(len(self.codes), NONE)
        if not len(rows := np.flatnonzero(self.is_given)):
            return [], positions
        encoded = pa.array(self.codes[rows]).dictionary_encode()
        positions[rows] = encoded.indices.to_numpy()
        return encoded.dictionary.to_numpy().tolist(), positions

    def mapped(self, function: Callable[[Any], Any], kind: pa.DataType) -> pa.Array:
        """NULL where none is given. Text is dictionary-encoded."""
        codes, positions = self.distinct()
        return values_at([function(self.decoded(code)) for code in codes], kind, positions)

    def arrays(self) -> pa.Array:
        """Each array's text without spaces between its items. NULL for what is no array."""
        codes, positions = self.distinct()
        texts = (self.tokens[-2 - code] if code < 0 else b"" for code in codes)
        compact = [msgspec.json.format(text, indent=-1).decode() if text.startswith(b"[") else None for text in texts]
        return values_at(compact, pa.string(), positions)

    def integers(self, bound: int = INT64) -> np.ndarray:
        """`NONE` unless it is a whole number from 0 up to the bound."""
        if (is_token := self.codes < NONE).any():
            odd = self.where(is_token).mapped(lambda value: integer(value, bound), pa.int64()).fill_null(NONE)
            return np.where(is_token, odd, np.where(self.codes <= bound - 1, self.codes, NONE))
        return np.where(self.codes <= bound - 1, self.codes, NONE)


def combinations(fields: Sequence[Values], rows: np.ndarray | slice) -> tuple[list[tuple[Any, ...]], np.ndarray]:
    """The distinct combinations of these rows' values, and each row's position among them."""
    chosen = [Values(field.codes[rows], field.tokens) for field in fields]
    keys = np.zeros(len(chosen[0].codes), np.int64)
    for codes, positions in map(Values.distinct, chosen):
        keys = keys * (len(codes) + 1) + positions + 1
    distinct, inverse = Values(keys, []).distinct()
    example = np.empty(len(distinct), np.int64)
    example[inverse] = np.arange(len(keys))
    return list(zip(*(map(field.decoded, field.codes[example].tolist()) for field in chosen))), inverse


@dataclass
class Scanned:
    """Events of the timeline."""

    values: dict[str, Values]
    """Of `FIELDS` and `KEYS`."""
    args: pa.Array
    start_ns: pa.Array
    duration_ns: pa.Array


def scan(array: bytes) -> tuple[Scanned, list[Event], int]:
    """The events of the timeline, the special ones, and how many flows there are."""
    library = native.library()
    return (library and scan_natively(library, array)) or scan_in_python(array)


def scan_in_python(array: bytes) -> tuple[Scanned, list[Event], int]:
    events = DECODER.decode(array)
    on_timeline = [event for event in events if event.ph not in SPECIAL and event.ph not in FLOWS]
    special = [event for event in events if event.ph in SPECIAL]
    return of_events(on_timeline), special, len(events) - len(on_timeline) - len(special)


def of_events(events: Sequence[Event]) -> Scanned:
    raw, codes = [event.args or event.attr for event in events], _Codes()
    fields = {name: codes.of_scalars([getattr(event, name) for event in events]) for name in FIELDS}
    times = nanoseconds([event.ts for event in events]), nanoseconds([event.dur for event in events])
    return Scanned(fields | known_args(raw, codes), compact_json(raw), *times)


def known_args(raw: Sequence[msgspec.Raw], codes: _Codes | None = None) -> dict[str, Values]:
    codes = _Codes() if codes is None else codes
    objects = (text if bytes(text).startswith(b"{") else b"{}" for text in raw)
    columns = zip(*map(msgspec.structs.astuple, _ALL_KNOWN.decode(b"[%b]" % b",".join(objects))))
    return {name: codes.of_texts(texts) for name, texts in zip(KEYS, columns if raw else [()] * len(KEYS))}


def scan_natively(library: ctypes.CDLL, array: bytes) -> tuple[Scanned, list[Event], int] | None:
    most = len(array) // LEAST_EVENT_BYTES + 8
    slots = 1 << (2 * most).bit_length()
    rows = np.empty((most, len(FIELDS) + 3 + len(KEYS)), np.int64)
    others, bounds = np.empty((most, 2), np.int32), np.empty((slots // 2, 2), np.int32)
    args, counts = np.empty(len(array), np.uint8), np.zeros(4, np.int64)
    keys = "".join(f"{key}\0" for key in KEYS.values()).encode()
    library.scan_events.restype = ctypes.c_bool
    given = (array, len(array), keys, len(KEYS), most, slots, rows, others, bounds, args, counts)
    if not library.scan_events(*native.arguments(*given)):
        return None
    events, special, flows, token_count = counts.tolist()
    tokens = [array[start:end] for start, end in bounds[:token_count].tolist()]
    columns = np.ascontiguousarray(rows[:events].T)
    start, duration, ends = columns[len(FIELDS) : len(FIELDS) + 3]
    values = dict(zip((*FIELDS, *KEYS), (Values(c, tokens) for c in (*columns[: len(FIELDS)], *columns[-len(KEYS) :]))))
    times = (with_nulls(time.copy(), time == NONE) for time in (start, duration))
    rest = DECODER.decode(b"[%b]" % b",".join(array[low:high] for low, high in others[:special].tolist()))
    return Scanned(values, _strings(args, ends), *times), rest, flows


def _strings(data: np.ndarray, ends: np.ndarray) -> pa.Array:
    offsets = np.append(0, ends).astype(np.int32)
    buffers = np.packbits(np.diff(offsets) > 0, bitorder="little"), offsets, data[: offsets[-1]].tobytes()
    return pa.Array.from_buffers(pa.string(), len(ends), [pa.py_buffer(buffer) for buffer in buffers])


class _Codes(dict[bytes, int]):
    def __init__(self) -> None:
        super().__init__({b"": NONE, b"null": NONE})
        self._tokens: list[bytes] = []

    def __missing__(self, text: bytes) -> int:
        if text.isdigit() and len(text) <= MOST_DIGITS:
            return int(text)
        self._tokens.append(text)
        self[text] = -1 - len(self._tokens)
        return self[text]

    def of_texts(self, texts: Sequence[msgspec.Raw]) -> Values:
        if not any(texts):
            return Values(np.full(len(texts), NONE), self._tokens)
        return self._values(self[bytes(text)] if text else NONE for text in texts)

    def of_scalars(self, scalars: list[Any]) -> Values:
        known = {scalar: self[msgspec.json.encode(scalar)] for scalar in set(scalars)}
        return self._values(map(known.__getitem__, scalars))

    def _values(self, codes: Iterable[int]) -> Values:
        return Values(np.fromiter(codes, np.int64), self._tokens)
