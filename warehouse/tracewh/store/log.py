"""The log of commits: which files in `log/` make up the manifest, and keeping it while it is read.

`N.parquet` is commit N. It is made by whoever first creates that name. `A-B.parquet` is a checkpoint, which has
the last word of commits A to B on each trace. Files may overlap, as the highest commit wins whichever file it is in.
Each has a twin, `N.copy` or `A-B.copy`. That mends it if it is damaged, and tells if the newest commit is lost.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tracewh.catalog.storage_sql import LOG_FOLDER
from tracewh.errors import BucketError, DamageError
from tracewh.store import checked, seals
from tracewh.store.interface import GoneError, Store

NAME = re.compile(LOG_FOLDER + r"/(\d{12})(?:-(\d{12}))?\.(parquet|copy)")
LISTINGS = 3
MOST_RESTARTS = 20
MEND = "`tracewh verify --set-aside` mends the log"


class Span(NamedTuple):
    first: int
    last: int

    @property
    def is_commit(self) -> bool:
        return self.first == self.last

    @property
    def name(self) -> str:
        numbers = f"{self.first:012}" if self.is_commit else f"{self.first:012}-{self.last:012}"
        return f"{LOG_FOLDER}/{numbers}.parquet"

    @property
    def twin(self) -> str:
        return self.name.removesuffix("parquet") + "copy"

    def covers(self, other: Span) -> bool:
        return self != other and self.first <= other.first and other.last <= self.last


@dataclass(frozen=True)
class State:
    head: int
    """The newest commit that any file tells of."""
    present: dict[Span, float]
    """In order, each with its time."""
    twins: set[Span]
    cover: list[Span]
    """The fewest files that hold every commit, oldest first."""
    gaps: list[Span]
    """Commits that no file holds."""
    files: list[Path] = field(default_factory=list)
    """Those of `cover`, once they have been fetched and checked."""

    @property
    def commits(self) -> list[Span]:
        return [span for span in self.present if span.is_commit]


def listed(store: Store, without: Collection[Span] = ()) -> State:
    """`without` are files to take for lost."""
    found: dict[str, dict[Span, float]] = {"parquet": {}, "copy": {}}
    for file in store.listed(LOG_FOLDER):
        if match := NAME.fullmatch(file.name):
            found[match[3]][Span(int(match[1]), int(match[2] or match[1]))] = file.modified
    head = max((span.last for spans in found.values() for span in spans), default=0)
    present = {span: time for span, time in sorted(found["parquet"].items()) if span not in without}
    cover, gaps, reached = [], [], -1
    for span in sorted(present, key=lambda span: (span.first, -span.last)):
        if span.first > reached + 1:
            gaps.append(Span(reached + 1, span.first - 1))
        if span.last > reached:
            cover.append(span)
            reached = span.last
    if reached < head:
        gaps.append(Span(reached + 1, head))
    return State(head, present, set(found["copy"]), cover, gaps)


def current(store: Store) -> State:
    for _ in range(LISTINGS):  # a listing may miss a file that is made while it runs
        if not (state := listed(store)).gaps:
            return state
    raise DamageError(f"{store.location}/{state.gaps[0].name} is missing; {MEND}")


def fetched(store: Store, state: State) -> State:
    return replace(state, files=checked.for_queries(store, [span.name for span in state.cover]))


@contextmanager
def held(store: Store) -> Iterator[State]:
    """The newest state, with its files. On a disk, nothing that it names is cleared away until the block ends."""
    state, restarts = current(store), 0
    while True:
        with ExitStack() as stack:
            head = state.head
            if stack.enter_context(store.hold(Span(head, head).name)):
                state = current(store)  # a hold counts only if it began while its commit was the newest
            if state.head != head:
                continue
            try:
                state = fetched(store, state)
            except GoneError:
                if (restarts := restarts + 1) > MOST_RESTARTS:
                    raise
                state = current(store)
                continue
            yield state
            return


def put(store: Store, span: Span, parquet: bytes, frees_room: bool = False) -> bool:
    """Add this file to the log, unless another writer was first."""
    data = seals.sealed(span.name, parquet)
    if not store.put_new(span.name, data, frees_room):
        return False
    with suppress(OSError, BucketError):  # the commit stands without it
        store.put(span.twin, data)
    return True


def oldest_in_use(store: Store, state: State) -> int:
    """The oldest state that a reader or writer holds; past the newest if none does."""
    return next((span.last for span in state.commits if store.is_held(span.name)), state.head + 1)
