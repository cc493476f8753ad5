"""Copy the user's own views, rules and peaks. A note in the target remembers what earlier copies brought."""

from __future__ import annotations

from contextlib import suppress

import msgspec

from tracewh.names import short_digest
from tracewh.store import log
from tracewh.store.interface import Store, Stored
from tracewh.store.layout import OWN_SETTINGS, QUERIES_FOLDER, is_own_file
from tracewh.store.manifest import Manifest
from tracewh.upkeep import set_aside

NOTE_FILE = "copied.json"


class FromSource(msgspec.Struct):
    is_copy: bool
    """Whether the target is a copy of this source, and not another warehouse that runs are merged into."""
    digests: dict[str, str] = {}
    """Of each file, as it was last copied."""


def copy_own_files(source: Store, target: Store, seems_a_copy: bool) -> list[str]:
    """Returns what it changed, and where it left a difference. A version that only the target had is set aside."""
    notes = _notes(target)
    key = short_digest(source.location)
    earlier = notes.get(key) or FromSource(seems_a_copy)
    note, theirs, ours = FromSource(earlier.is_copy, dict(earlier.digests)), _own_files(source), _own_files(target)
    changes = []
    for name in sorted(theirs.keys() | (ours.keys() & note.digests.keys())):
        wanted, there = (store.read(name) for store in (source, target))
        is_untouched = there is not None and short_digest(there) == note.digests.get(name)
        if wanted != there:
            if not is_untouched and (reason := _reason_to_keep(name, note, theirs.get(name), ours.get(name))):
                changes.append(f"kept     {name} as it is there, as {reason}")
                continue
            changes.append(_replace(target, name, wanted, there, keeps_old=not is_untouched or wanted is None))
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


def _replace(target: Store, name: str, wanted: bytes | None, there: bytes | None, keeps_old: bool) -> str:
    kept = set_aside.keep_file(target, name) if keeps_old else None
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


def is_copy_of(source: Store, target: Store) -> bool:
    """If it is empty, or has some of the source's traces already."""
    ids = []
    for store in (target, source):
        with log.held(store) as state:
            ids.append(set(Manifest(state).stored_columns()["trace_id"].to_pylist()))
    return not ids[0] or bool(ids[0] & ids[1])
