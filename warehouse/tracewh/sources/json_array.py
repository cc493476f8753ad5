"""Read a JSON array of objects of any size, in spans that separate processes can take.

The array is cut where one object seems to end and the next to begin. A span that starts at a true
boundary and parses proves that its end is one too. Where a guess was wrong or the JSON is damaged, the
span is read object by object, and the next one starts where that reading really ended.
"""

from __future__ import annotations

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from tracewh import limits
from tracewh.errors import RefusedError
from tracewh.sources import json_repair
from tracewh.sources.json_repair import BeyondRepairError, CutOffError, Repairer
from tracewh.sources.source import mapped
from tracewh.sources.text import is_utf8

T = TypeVar("T")
Bounds = tuple[int, int, bool]
"""A span's start and stop, and whether an object seems to begin at the start."""
SPAN_BYTES = 1 << 22
FIRST_KEY = re.compile(rb'[\s,]*\{\s*("[^"\\]{1,40}")\s*:')
FIRST_SPAN_BYTES = 1 << 16
TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
EVENTS_KEY = re.compile(rb'Events"\s*:')
PHASE = re.compile(rb'"ph"\s*:\s*"[A-Za-z]"')
UNREADABLE = "unreadable_event"


class Mapper(Protocol):
    def __call__(self, function: Callable[[Any], T], items: Iterable[Any], /) -> Iterator[T]: ...


@dataclass
class Span(Generic[T]):
    """What was read from `start` up to `end`, where the next object starts or the array is over."""

    start: int
    end: int
    value: T
    repairs: Counter[str] = field(default_factory=Counter)
    """Keys of `json_repair.REPAIRS`, and `UNREADABLE` for objects that were dropped."""
    closed: bool = False
    cut_off: bool = False


def read_array(
    path: Path, start: int, convert: Callable[[bytes], T], mapper: Mapper, span_bytes: int = SPAN_BYTES
) -> Iterator[Span[T]]:
    """Read the array whose opening bracket is just before `start`. The last span is closed or cut off.

    `convert` gets a JSON array of some of the objects, and must raise `msgspec.DecodeError` unless
    that is valid. It is sent to other processes, so it must be picklable.
    """
    boundary = _boundary_pattern(path, start)
    read = partial(_read_span, path, boundary, convert)
    guesses, bounds = itertools.tee(_guess_spans(path, start, boundary, span_bytes))
    position = start
    for (begin, stop, _), guessed in zip(bounds, mapper(read, guesses)):
        if position >= stop and stop > begin:
            continue
        span = guessed if begin == position and guessed else read((position, stop, True))
        assert span
        if isinstance(span, RefusedError):
            raise span
        yield span
        if span.closed or span.cut_off:
            return
        position = span.end
    yield Span(position, position, convert(b"[]"), cut_off=True)


def _boundary_pattern(path: Path, start: int) -> re.Pattern[bytes]:
    with mapped(path) as data:
        first = FIRST_KEY.match(data, start)
        keys = [re.escape(first[1])] if first else []
    return re.compile(rb"\}\s*,\s*(?=\{\s*(?:" + b"|".join([*keys, b'"ph"', b'"name"']) + rb")\s*:)")


def _guess_spans(path: Path, start: int, boundary: re.Pattern[bytes], span_bytes: int) -> Iterator[Bounds]:
    """The first spans are short, as the array may be one of many small ones in a large file."""
    size, likely, length = path.stat().st_size, True, min(FIRST_SPAN_BYTES, span_bytes)
    with path.open("rb") as file:
        while start + length < size:
            windows = (os.pread(file.fileno(), reach, start + length) for reach in (1 << 13, 1 << 17))
            match = next(filter(None, map(boundary.search, windows)), None)
            # With no likely boundary, cut anyway: the span before will say where it really ends.
            cut = start + length + (match.end() if match else 0)
            yield start, cut, likely
            start, likely, length = cut, bool(match), min(length * 4, span_bytes)
    yield start, size, likely


def _read_span(
    path: Path, boundary: re.Pattern[bytes], convert: Callable[[bytes], T], bounds: Bounds
) -> Span[T] | RefusedError | None:
    """A refusal is returned, not raised: it means nothing if the span's start was guessed wrong."""
    start, stop, likely = bounds
    if not likely:
        return None
    _keep_freed_memory()
    try:
        with path.open("rb") as file:
            file.seek(start)
            chunk = file.read(stop - start)
        return _read_strictly(chunk, start, convert) or _read_one_by_one(path, start, stop, boundary, convert)
    except RecursionError:
        return json_repair.nested_too_deep()
    except RefusedError as error:
        return error


@cache
def _keep_freed_memory() -> None:
    """glibc hands a span's buffers back to the system and faults them in again, a sixth of the reading time.

    Once it has seen one larger block freed, it keeps up to twice that much. The block is never touched.
    """
    bytes(31 << 20)  # it takes no note of a block of 32 MiB or more


def _read_strictly(chunk: bytes, start: int, convert: Callable[[bytes], T]) -> Span[T] | None:
    if not is_utf8(chunk):
        return None
    try:
        comma = chunk.rfind(b",")
        if comma >= 0 and not chunk[comma + 1 :].strip():
            return Span(start, start + len(chunk), convert(b"".join((b"[", memoryview(chunk)[:comma], b"]"))))
        end = _array_end(body := chunk.rstrip())
        return Span(start, start + end, convert(b"[" + body[:end]), closed=True) if end else None
    except msgspec.DecodeError:
        return None


def _array_end(body: bytes) -> int | None:
    """Just past the array's closing bracket."""
    length = valid_length(b"[" + body)
    return length and length - 1


def valid_length(text: bytes | memoryview) -> int | None:
    """The length of the valid array or object that `text` starts with. 0 if the text ends inside it."""
    try:
        return len(msgspec.json.decode(text, type=msgspec.Raw))
    except msgspec.DecodeError as error:
        # The parser has no other way to say where a value ends.
        if trailing := TRAILING.search(str(error)):
            return len(bytes(text[: int(trailing[1]) - 1]).rstrip())
        return 0 if "truncated" in str(error) else None


def _read_one_by_one(
    path: Path, start: int, stop: int, boundary: re.Pattern[bytes], convert: Callable[[bytes], T]
) -> Span[T]:
    with mapped(path) as data:
        scanner = _Scanner(data, start, boundary)
        scanner.scan(stop)
    value = _convert_all_that_fit(scanner.objects, convert, scanner.repairs)
    return Span(start, scanner.position, value, scanner.repairs, scanner.closed, scanner.cut_off)


def _convert_all_that_fit(objects: list[bytes], convert: Callable[[bytes], T], repairs: Counter[str]) -> T:
    """Valid JSON can still have the wrong shape, such as a list for a name."""

    def fitting(part: list[bytes]) -> list[bytes]:
        try:
            convert(b"[%b]" % b",".join(part))
        except msgspec.DecodeError:
            half = len(part) // 2
            return fitting(part[:half]) + fitting(part[half:]) if half else []
        return part

    try:
        return convert(b"[%b]" % b",".join(objects))
    except msgspec.DecodeError:
        kept = fitting(objects)
        repairs[UNREADABLE] += len(objects) - len(kept)
        return convert(b"[%b]" % b",".join(kept))


class _Scanner:
    def __init__(self, data: bytes, position: int, boundary: re.Pattern[bytes]) -> None:
        self.data = data
        self.position = position
        self.boundary = boundary
        self.objects: list[bytes] = []
        self.repairs: Counter[str] = Counter()
        self.closed = self.cut_off = False

    def scan(self, stop: int) -> None:
        after_object = damaged = False
        while True:
            following = self._skip_separators(after_object)
            self.closed = following == b"]" and not (damaged and self._events_follow())
            self.cut_off = not following
            if self.closed or self.cut_off or (self.position >= stop and following == b"{"):
                self.position += self.closed
                return
            try:
                valid = self._valid_object() if following == b"{" else None
                self.objects.append(valid or self._repaired_object())
                after_object, damaged = True, valid is None
            except CutOffError:
                self.position, self.cut_off = len(self.data), True
                return
            except BeyondRepairError:
                self._skip_to_next_object()
                after_object, damaged = False, True

    def _events_follow(self) -> bool:
        """A damaged object can seem to end early, and a bracket inside it to close the array."""
        following = self.boundary.search(self.data, self.position, self.position + (1 << 16))
        if not following or EVENTS_KEY.search(self.data, self.position, following.end()):
            return False
        return bool(PHASE.search(self.data, following.end(), following.end() + (1 << 12)))

    def _skip_separators(self, after_object: bool) -> bytes:
        gap = json_repair.SEPARATORS.match(self.data, self.position)
        assert gap
        self.position = gap.end()
        following = self.data[self.position : self.position + 1]
        commas, wanted = gap[0].count(b","), after_object and following != b"]"
        if following and commas != wanted:
            self.repairs["stray_comma" if commas else "missing_comma"] += abs(commas - wanted)
        return following

    def _valid_object(self) -> bytes | None:
        start, stop = self.position, self.position + limits.MAX_EVENT_BYTES
        length = valid_length(memoryview(self.data)[start:stop])
        if length == 0 and stop < len(self.data):
            raise json_repair.event_too_large()
        if length and is_utf8(valid := self.data[start : start + length]):
            self.position += length
            return valid
        return None

    def _repaired_object(self) -> bytes:
        if self.data[self.position : self.position + 1] != b"{":
            raise BeyondRepairError
        repairer = Repairer(self.data, self.position, self.boundary)
        repaired = repairer.value()
        self.position = repairer.position
        self.repairs += repairer.repairs
        return repaired

    def _skip_to_next_object(self) -> None:
        self.repairs[UNREADABLE] += 1
        stop = self.position + limits.MAX_EVENT_BYTES
        following = self.boundary.search(self.data, self.position, stop)
        if not following and stop < len(self.data):
            raise json_repair.event_too_large()
        last = following or re.compile(rb"\}\s*(?=\])").search(self.data, self.position)
        self.position = last.end() if last else len(self.data)
