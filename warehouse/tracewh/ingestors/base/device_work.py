"""What to say of work on a device that an ingestor does not understand."""

from __future__ import annotations

from collections import Counter

from tracewh.ingestors.base.api import Note

KINDS_NAMED = 5
NAME_CHARS = 60


def unknown_device_work(kinds: Counter[str]) -> Note:
    """`kinds` counts the events by their category, or whatever else tells the user which they are."""
    named = ", ".join(" ".join(kind.split())[:NAME_CHARS] for kind, _ in kinds.most_common(KINDS_NAMED))
    more = " and more" if len(kinds) > KINDS_NAMED else ""
    message = (
        f"it holds device work that tracewh does not understand ({named}{more}): "
        "that is stored, but left out of kernel time and busy time"
    )
    return Note("warning", "unknown_device_work", message, kinds.total())
