"""One file as an ingestor sees it: decompressed, and if it is text, cleaned."""

from __future__ import annotations

import hashlib
import io
import mmap
import os
import re
import tempfile
import threading
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from tracewh.names import DIGEST_CHARS
from tracewh.sources import notebook, text
from tracewh.sources.compression import BLOCK_BYTES, Content
from tracewh.sources.files import File, stamp_of

HEAD_BYTES = 1 << 16
SEARCH_BYTES = 1 << 23


@dataclass(frozen=True)
class Hashed:
    digest: str
    prefixes: frozenset[str]
    """The digests of the content's first bytes, at each of the lengths asked for."""


@dataclass(frozen=True)
class Loaded:
    path: Path
    size: int
    cut_off: bool
    hashed: Future[Hashed]

    @property
    def digest(self) -> str:
        return self.hashed.result().digest


class Source:
    """Reads no more than it is asked for: recognising a file from `head` costs 64 KiB."""

    def __init__(
        self, file: File, scratch: Path, prefix_sizes: Collection[int] = (), hasher: Executor | None = None
    ) -> None:
        """With a `hasher`, the content can be read while its digest is still being worked out there."""
        self.file = file
        self.name = file.name
        self._scratch, self._hasher = scratch, hasher
        self._prefix_sizes, self._abandoned = sorted(prefix_sizes), threading.Event()

    @cached_property
    def raw_head(self) -> bytes:
        return Content(self.file.path, HEAD_BYTES).head(HEAD_BYTES)

    @cached_property
    def is_text(self) -> bool:
        return text.is_text(self.raw_head)

    @cached_property
    def head(self) -> bytes:
        """About the first 64 KiB of `path`."""
        raw = self.raw_head
        if notebook.is_notebook(raw):
            with self.path.open("rb") as file:
                return file.read(HEAD_BYTES)
        return b"".join(text.clean([raw], raw)) if text.needs_cleaning(raw) else raw

    @property
    def path(self) -> Path:
        """The whole content as a plain file, which must not be changed."""
        return self.loaded.path

    @cached_property
    def ends_with_line_break(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - 1, 0))
            return file.read() == b"\n"

    def text(self) -> str:
        return text.decode(self.path.read_bytes())

    def lines(self) -> Iterator[str]:
        """Each line with its line break, which only a cut-off or unfinished last line lacks."""
        with self.path.open("rb") as file:
            for block in text.whole_lines(iter(partial(file.read, BLOCK_BYTES), b"")):
                yield from io.StringIO(text.decode(block), newline="\n")

    def find(self, pattern: re.Pattern[bytes], start: int = 0) -> re.Match[bytes] | None:
        """Whether a pattern shorter than 4 KiB occurs. For its place, use `offset_of`."""
        return next((match for _, match in self._search(pattern, start)), None)

    def offset_of(self, pattern: re.Pattern[bytes], start: int = 0) -> tuple[int, int] | None:
        """Where the first match from `start` on begins and ends."""
        return next(((at + m.start(), at + m.end()) for at, m in self._search(pattern, start)), None)

    def _search(self, pattern: re.Pattern[bytes], start: int) -> Iterator[tuple[int, re.Match[bytes]]]:
        size = HEAD_BYTES
        with self.path.open("rb") as file:
            while block := os.pread(file.fileno(), size + 4096, start):
                if match := pattern.search(block):
                    yield start, match
                start, size = start + size, min(size * 4, SEARCH_BYTES)

    def excerpt(self, blocks: Iterator[bytes]) -> Source:
        """A part of its content as a source of its own, under the same name."""
        path = self._save(blocks)
        return Source(replace(self.file, path=path, size=path.stat().st_size), self._scratch)

    def abandon(self) -> None:
        """Stop a hasher that is still at work, as the process could not end before it."""
        self._abandoned.set()

    def has_changed(self) -> bool:
        """Whether someone has written to the file since it was found."""
        in_place = self.file.path == Path(self.name)
        return in_place and stamp_of(self.name, self.file.path.stat()) != self.file.stamp

    @cached_property
    def loaded(self) -> Loaded:
        content, digest, hashed = Content(self.file.path), _Digest(self._prefix_sizes), Future[Hashed]()
        needs_cleaning = text.needs_cleaning(self.raw_head)
        if self._hasher and not needs_cleaning:
            path = self._save(content.blocks()) if self.file.compressed else self.file.path
            hashed = self._hasher.submit(digest.of_file, path, self._abandoned)
            return Loaded(path, path.stat().st_size, content.cut_off, hashed)
        blocks = digest.watch(content.blocks())
        if needs_cleaning or self.file.compressed:
            path = self._save(text.clean(blocks, self.raw_head) if needs_cleaning else blocks)
        else:
            path = self.file.path
            deque(blocks, 0)
        hashed.set_result(digest.result())
        return Loaded(path, digest.size, content.cut_off, hashed)

    def _save(self, blocks: Iterator[bytes]) -> Path:
        with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as copy:
            copy.writelines(blocks)
        return Path(copy.name)


class _Digest:
    def __init__(self, prefix_sizes: list[int]) -> None:
        self._hash = hashlib.sha256()
        self._sizes = prefix_sizes[::-1]
        self.size = 0
        self.prefixes: list[str] = []

    def watch(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        for block in blocks:
            while self._sizes and self._sizes[-1] <= self.size + len(block):
                prefix = self._hash.copy()
                prefix.update(block[: self._sizes.pop() - self.size])
                self.prefixes.append(prefix.hexdigest()[:DIGEST_CHARS])
            self._hash.update(block)
            self.size += len(block)
            yield block

    def of_file(self, path: Path, abandoned: threading.Event) -> Hashed:
        with path.open("rb") as file:
            for _ in self.watch(iter(partial(file.read, SEARCH_BYTES), b"")):
                if abandoned.is_set():
                    raise CancelledError
        return self.result()

    def result(self) -> Hashed:
        return Hashed(self._hash.hexdigest()[:DIGEST_CHARS], frozenset(self.prefixes))


@contextmanager
def mapped(path: Path) -> Iterator[bytes]:
    """A file that is not empty, as bytes that are read only where they are looked at."""
    with path.open("rb") as file:
        # Not closed here: a match in a traceback may still refer to it. Dropping it unmaps it.
        yield mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)  # type: ignore[misc]
