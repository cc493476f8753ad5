"""Walk the outer objects of a JSON file of any size, and split its long arrays, without parsing them."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from tracewh import limits, native
from tracewh.errors import RefusedError

FIRST_BLOCK_BYTES, BLOCK_BYTES = 1 << 12, 1 << 21
GAP = re.compile(rb"[\s,]*")
KEY = re.compile(rb'"((?:[^"\\]|\\.)*)"\s*:\s*')
SCALAR = re.compile(rb'"(?:[^"\\]|\\.)*"|[\w.+-]+')
STRUCTURE = bytes(byte in b'"[]{}' for byte in range(256))
STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


class CutOffError(Exception):
    """The file ends inside an object that is being walked."""


@dataclass(frozen=True)
class Value:
    """An array or object."""

    start: int
    cuts: list[int]
    """Each just past one of its whole members, about a block apart, and the last past the last."""
    end: int | None
    """None if the file ends first."""

    def spans(self) -> list[tuple[int, int]]:
        return list(zip([self.start + 1, *self.cuts], self.cuts))


class State(NamedTuple):
    """After a block of a value."""

    depth: int = 0
    in_string: int = 0
    cut: int = 0
    """Just past the block's last whole member, if it has one."""
    end: int = 0
    """Just past the value, if it ends in the block."""


class Walker:
    """Whoever gets a key or an element moves past its value, with `value`, `keys` or `elements`."""

    def __init__(self, file: BinaryIO, position: int) -> None:
        self._file = file
        self._position = position

    def keys(self) -> Iterator[str]:
        for ahead in self._members(b"{", b"}"):
            key = KEY.match(ahead)
            if not key:
                raise CutOffError if len(ahead) < FIRST_BLOCK_BYTES and b":" not in ahead else self._damaged()
            self._position += key.end()
            yield key[1].decode(errors="replace")

    def elements(self) -> Iterator[bytes]:
        return self._members(b"[", b"]")

    def value(self) -> Value | None:
        """None for a number, string or the like."""
        ahead = self._ahead()
        if ahead[:1] in b"[{":
            value = self._scan()
            self._position = self._file.seek(0, 2) if value.end is None else value.end
            return value
        scalar = SCALAR.match(ahead)
        if not scalar:
            raise CutOffError if len(ahead) < FIRST_BLOCK_BYTES else self._damaged()
        self._position += scalar.end()
        return None

    def _members(self, opener: bytes, closer: bytes) -> Iterator[bytes]:
        if not self._ahead().startswith(opener):
            raise self._damaged()
        self._position += 1
        while not (ahead := self._ahead()).startswith(closer):
            yield ahead
        self._position += 1

    def _ahead(self) -> bytes:
        while ahead := self._read(self._position, FIRST_BLOCK_BYTES):
            gap = GAP.match(ahead)
            if not gap or not gap.end():
                return ahead
            self._position += gap.end()
        raise CutOffError

    def _scan(self) -> Value:
        position, size, state = self._position, FIRST_BLOCK_BYTES, State()
        cuts: list[int] = []
        while block := self._without_escapes(position, size):
            state = scan_natively(library, block, state) if (library := native.library()) else scan(block, state)
            cuts += [position + state.cut] if state.cut else []
            if state.end:
                return Value(self._position, cuts, position + state.end)
            position, size = position + len(block), min(8 * size, BLOCK_BYTES)
        return Value(self._position, cuts, None)

    def _without_escapes(self, position: int, size: int) -> bytes:
        block = self._read(position, size)
        if b"\\" not in block:
            return block
        # A backslash at the end is left for the next block, which holds what it escapes.
        return block.replace(b"\\\\", b"  ").replace(b'\\"', b"  ").removesuffix(b"\\")

    def _read(self, position: int, size: int) -> bytes:
        self._file.seek(position)
        return self._file.read(size)

    def _damaged(self) -> RefusedError:
        return RefusedError(f"its JSON is damaged at byte {self._position}")


def scan(block: bytes, before: State) -> State:
    places = np.flatnonzero(np.frombuffer(block.translate(STRUCTURE), bool))
    if not len(places):
        return State(before.depth, before.in_string)
    marks = np.frombuffer(block, np.uint8)[places]
    quoted = (np.cumsum(marks == ord('"'), dtype=np.uint8) + before.in_string) & 1
    steps = np.where(quoted, 0, STEPS[marks])
    depths = before.depth + np.cumsum(steps, dtype=np.int32)
    closed = np.flatnonzero(depths == 0)[:1]
    last = closed[0] if len(closed) else len(places) - 1
    cut = places[: last + 1][(steps[: last + 1] < 0) & (depths[: last + 1] == 1)].max(initial=-1) + 1
    return State(int(depths[last]), int(quoted[last]), int(cut), int(places[last]) + 1 if len(closed) else 0)


def scan_natively(library: ctypes.CDLL, block: bytes, before: State) -> State:
    library.scan_outline(*native.arguments(block, len(block), state := np.array(before, np.int64)))
    return State(*state.tolist())


def read_span(file: BinaryIO, start: int, stop: int) -> bytes:
    if stop - start > limits.MAX_EVENT_BYTES:
        raise RefusedError(f"one record is larger than the limit of {limits.MAX_EVENT_BYTES >> 20} MiB")
    file.seek(start)
    return file.read(stop - start)
