"""Cut work on many traces into portions that fit in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from tracewh.store.entries import Entry

COMPUTED_AT_ONCE = 500
EVENTS_AT_ONCE = 5_000_000


def in_portions(groups: Iterable[Sequence[Entry]], share: float = 1) -> Iterator[list[Entry]]:
    """As many groups as fit in this share of what can be computed at once, and at least one."""
    portion: list[Entry] = []
    events = 0
    for group in groups:
        size = sum(entry.events for entry in group)
        if portion and fill_of(len(portion) + len(group), events + size) > share:
            yield portion
            portion, events = [], 0
        portion += group
        events += size
    if portion:
        yield portion


def fill_of(traces: int, events: int) -> float:
    """Their share of what can be computed at once."""
    return max(traces / COMPUTED_AT_ONCE, events / EVENTS_AT_ONCE)
