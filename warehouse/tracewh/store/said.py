"""What a user has said of a trace: its run, time, labels and options.

An entry notes when each was last changed. So of two entries of one trace, in a warehouse and its copy, or in the
log and a batch, the later word on each can win.
"""

from __future__ import annotations

import time

from msgspec.structs import replace

from tracewh.store.entries import Entry

INGEST = ""
"""In `Entry.edited`: the time of all that has not been changed since the trace was ingested."""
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


def overrules(entry: Entry, other: Entry, key: str) -> bool:
    """Whether the entry's word on this is at least as late as the other's."""
    return when(entry, key) >= when(other, key)


def merged(entry: Entry, other: Entry) -> Entry:
    """The entry, with the other's run, time and labels where those were said later. Options go with the files."""
    keys = {*_words(entry), *_words(other), *other.edited} - {INGEST, "options"}
    later = [key for key in sorted(keys) if not overrules(entry, other, key)]
    labels = dict(entry.labels)
    for key in later:
        if key == "run":
            entry = replace(entry, run=other.run, of_job=other.of_job)
        elif key == "time":
            entry = replace(entry, time=other.time, time_source=other.time_source)
        elif (name := key.removeprefix("label ")) in other.labels:
            labels[name] = other.labels[name]
        else:
            labels.pop(name, None)
    return replace(entry, labels=labels, edited=entry.edited | {key: when(other, key) for key in later})


def with_words_of(entry: Entry, other: Entry) -> Entry:
    return replace(entry, **{name: getattr(other, name) for name in FIELDS})


def _words(entry: Entry) -> dict[str, object]:
    labels = {f"label {key}": value for key, value in entry.labels.items()}
    return {"run": entry.run, "time": (entry.time, entry.time_source), "options": entry.options, **labels}


def _now() -> int:
    return time.time_ns() // 1000
