"""What a user has said of a trace: its run, time, labels and options.

An entry notes when each was last changed. So of two entries of one trace, in a warehouse and its copy, or in the
log and a batch, the later word on each can win.
"""

from __future__ import annotations

import time
from collections.abc import Callable

from msgspec.structs import replace

from tracewh.store.entries import Entry

INGEST = ""
"""In `Entry.edited`: the time of all that has not been changed since the trace was ingested."""
WORDS = {"run": ("run", "of_job"), "time": ("time", "time_source"), "options": ("options",)}
"""With the fields of an entry that hold each. A label is a word of its own."""
Wins = Callable[[Entry, Entry, str], bool]
FIELDS = ("run", "labels", "time", "time_source", "of_job", "edited")


def at_ingest() -> dict[str, int]:
    return {INGEST: _now()}


def restated(old: Entry, new: Entry) -> Entry:
    """The new entry, with a note of what has just been changed."""
    before, after = _words(old), _words(new)
    changed = [key for key in before.keys() | after.keys() if before.get(key) != after.get(key)]
    # A change is later than the word that it overrules, even if a clock is wrong.
    return replace(new, edited=old.edited | {key: max(_now(), when(old, key) + 1) for key in sorted(changed)})


def when(entry: Entry, key: str) -> int:
    """In microseconds. 0 if it is not known; -1 of a label that the trace never had."""
    is_unsaid = key.startswith("label ") and key.removeprefix("label ") not in entry.labels
    return entry.edited.get(key, -1 if is_unsaid else entry.edited.get(INGEST, 0))


def is_later(new: Entry, old: Entry, key: str) -> bool:
    return when(new, key) > when(old, key)


def wins_in_copy(theirs: Entry, ours: Entry, key: str) -> bool:
    """Whether a source's word counts in its copy: unless the copy was itself edited later."""
    if key.startswith("label ") and when(theirs, key) < 0:
        return False
    return not theirs.edited or key not in ours.edited or when(theirs, key) >= when(ours, key)


def wins_elsewhere(theirs: Entry, ours: Entry, key: str) -> bool:
    """In any other warehouse, only a later edit of what one ingest made counts, or a label that is new there."""
    is_of_one_ingest = theirs.edited.get(INGEST) == ours.edited.get(INGEST)
    return is_later(theirs, ours, key) and (is_of_one_ingest or (key.startswith("label ") and when(ours, key) < 0))


def merged(ours: Entry, theirs: Entry, wins: Wins = is_later) -> Entry:
    """Our entry, with their run, time, labels and options where those win."""
    before, after = _words(ours), _words(theirs)
    keys = {*before, *after, *theirs.edited} - {INGEST}
    differing = (key for key in sorted(keys) if before.get(key) != after.get(key) or key in theirs.edited)
    taken = [key for key in differing if wins(theirs, ours, key)]
    entry, labels = ours, dict(ours.labels)
    for key in taken:
        if key in WORDS:
            entry = replace(entry, **{name: getattr(theirs, name) for name in WORDS[key]})
        elif (name := key.removeprefix("label ")) in theirs.labels:
            labels[name] = theirs.labels[name]
        else:
            labels.pop(name, None)
    return replace(entry, labels=labels, edited=ours.edited | {key: when(theirs, key) for key in taken})


def with_words_of(entry: Entry, other: Entry) -> Entry:
    """But for the options, which say how its files were derived."""
    return replace(entry, **{name: getattr(other, name) for name in FIELDS})


def _words(entry: Entry) -> dict[str, object]:
    labels = {f"label {key}": value for key, value in entry.labels.items()}
    return {"run": entry.run, "time": (entry.time, entry.time_source), "options": entry.options, **labels}


def _now() -> int:
    return time.time_ns() // 1000
