"""Copy the user's own views, rules and peaks. A note in the target remembers what earlier copies brought."""

from __future__ import annotations

from contextlib import suppress

import msgspec

from tracewh.names import short_digest
from tracewh.store import log
from tracewh.store.interface import Store, Stored
from tracewh.store.layout import MARK_FILE, OWN_SETTINGS, QUERIES_FOLDER, is_own_file
from tracewh.store.manifest import Manifest
from tracewh.upkeep import set_aside

NOTE_FILE = "copied.json"


class FromSource(msgspec.Struct):
    is_copy: bool
    """Whether the target is a copy of this source, and not another warehouse that runs are merged into."""
    digests: dict[str, str] = {}
    """Of each file, as it was last copied."""


def copy_own_files(source: Store, target: Store, is_copy: bool) -> list[str]:
    """Returns what it changed, and where it left a difference. Each old version is set aside."""
    notes = _notes(target)
    key = short_digest(source.location)
    earlier = notes.get(key) or FromSource(is_copy)
    note, theirs, ours = FromSource(earlier.is_copy, dict(earlier.digests)), _own_files(source), _own_files(target)
    changes = []
    for name in sorted(theirs.keys() | (ours.keys() & note.digests.keys())):
        wanted, there = (store.read(name) for store in (source, target))
        is_untouched = there is not None and short_digest(there) == note.digests.get(name)
        if wanted != there:
            if not is_untouched and (reason := _reason_to_keep(name, note, theirs.get(name), ours.get(name))):
                changes.append(f"kept     {name} as it is there, as {reason}")
                continue
            changes.append(_replace(target, name, wanted, there))
        note.digests.pop(name, None)
        note.digests |= {name: short_digest(wanted)} if wanted is not None else {}
    if note != notes.get(key):
        target.put(NOTE_FILE, msgspec.json.encode(notes | {key: note}))
    return changes


def _reason_to_keep(name: str, note: FromSource, theirs: Stored | None, ours: Stored | None) -> str | None:
    """For a file that no earlier copy left as it is."""
    if not note.is_copy and (ours or name in OWN_SETTINGS):
        return "that warehouse has runs of its own"
    if ours and (not theirs or ours.modified > theirs.modified):
        return "it was changed there later"
    return None


def _replace(target: Store, name: str, wanted: bytes | None, there: bytes | None) -> str:
    kept = set_aside.keep_file(target, name)
    if wanted is None:
        target.delete(name)
    else:
        target.put(name, wanted)
    verb = "removed" if wanted is None else "added" if there is None else "updated"
    return f"{verb:8} {name}" + (f"; the old one is {kept}" if kept else "")


def _own_files(store: Store) -> dict[str, Stored]:
    return {file.name: file for file in (*store.top(), *store.listed(QUERIES_FOLDER)) if is_own_file(file.name)}


def _notes(target: Store) -> dict[str, FromSource]:
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.json.decode(target.read(NOTE_FILE) or b"{}", type=dict[str, FromSource])
    return {}


def is_copy_of(source: Store, with_own_files: Store, target: Store) -> bool:
    """What the first copy found: that the target was empty, or is the younger and has much the same traces."""
    if note := _notes(target).get(short_digest(with_own_files.location)):
        return note.is_copy
    ours, theirs = _trace_ids(target), _trace_ids(source)
    reverse = _notes(with_own_files).get(short_digest(target.location))
    is_younger = _made_at(target) >= _made_at(with_own_files) and not (reverse and reverse.is_copy)
    return not ours or (is_younger and 2 * len(ours & theirs) > min(len(ours), len(theirs)))


def _trace_ids(store: Store) -> set[str]:
    with log.held(store) as state:
        return set(Manifest(state).stored_columns()["trace_id"].to_pylist())


def _made_at(store: Store) -> float:
    return next(file.modified for file in store.top() if file.name == MARK_FILE)
