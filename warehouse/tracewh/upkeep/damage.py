"""Hold stored files against their checksums. It reads the warehouse itself, and never a cache."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tracewh.catalog.storage_sql import TRACES_FOLDER
from tracewh.objects import at_once
from tracewh.store import batches, log, seals
from tracewh.store.entries import NO_BATCH, Entry, trace_key
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.store.on_disk import DiskStore
from tracewh.store.trace_files import RECORD_FILE, decoded_record

Read = Callable[[str], bytes | None]
"""Gives a file of one folder by its name, or None if there is none."""


@dataclass
class Damage:
    """Of one trace."""

    facts: list[str] = field(default_factory=list)
    """What is wrong with the files of its folder that cannot be made again."""
    derived: list[str] = field(default_factory=list)
    """And with the others there."""
    stems: set[str] = field(default_factory=set)
    """The files of its batch that are missing or damaged."""
    lacks_entries: bool = False
    """Whether its batch's copy of the entries is."""

    @property
    def in_folder(self) -> str:
        return ", ".join([*self.facts, *self.derived])

    def __bool__(self) -> bool:
        return bool(self.facts or self.derived or self.stems or self.lacks_entries)


def inspect(store: Store, entries: Sequence[Entry], with_folders: bool = True) -> dict[str, Damage]:
    """By trace, for those that have any. A file that another writer has just cleared away is not damaged."""

    def of_trace(entry: Entry) -> Damage:
        is_read = with_folders and not entry.is_pruned
        return in_folder(lambda name: store.read(f"{entry.folder}/{name}"), entry) if is_read else Damage()

    found = dict(zip((entry.trace_id for entry in entries), at_once(of_trace, entries)))
    files, unreadable = _damaged_batch_files(store, entries), _batches_without_entries(store, entries)
    for entry in entries:
        found[entry.trace_id].stems = {stem for stem in entry.batch_stems if entry.file_of(stem) in files}
        found[entry.trace_id].lacks_entries = entry.batch in unreadable
    if suspects := [entry for entry in entries if found[entry.trace_id]]:
        with log.held(store) as state:
            manifest = Manifest(state)
            manifest.load(trace_key(entry.trace_id) for entry in suspects)
            for entry in suspects:
                found[entry.trace_id] = _still_there(found[entry.trace_id], entry, manifest.get(entry.trace_id))
    return {trace_id: damage for trace_id, damage in found.items() if damage}


def in_folder(read: Read, entry: Entry | None = None) -> Damage:
    """With the entry, also its details."""
    if not (record := decoded_record(read(RECORD_FILE))):
        return Damage(facts=[f"{RECORD_FILE} is missing or damaged"])
    damage = Damage()
    for table, checksum in record.checksums.items():
        data = read(name := f"{table}.parquet")
        if data is None or hashlib.sha256(data).hexdigest() != checksum:
            fault = f"{name} is missing" if data is None else f"{name} does not match its checksum"
            (damage.facts if table in record.tables_of_facts else damage.derived).append(fault)
    for name in entry.detail_names if entry else ():
        if not is_sound(f"{TRACES_FOLDER}/{name}", read(name), must_be_sealed=True):
            damage.derived.append(f"{name} is missing or damaged")
    return damage


def in_local_folder(folder: Path, entry: Entry | None = None) -> Damage:
    return in_folder(DiskStore(folder).read, entry)


def is_sound(name: str, data: bytes | None, must_be_sealed: bool) -> bool:
    """Of a file with a checksum of its own. One that was written without can only be read through."""
    if data is None or not seals.is_intact(name, data):
        return False
    if seals.is_sealed(data) or must_be_sealed:
        return seals.is_sealed(data)
    try:
        pq.read_table(pa.BufferReader(data)).validate(full=True)
    except (pa.ArrowException, OSError, UnicodeDecodeError):
        return False
    return True


def _damaged_batch_files(store: Store, entries: Iterable[Entry]) -> set[str]:
    must_be_sealed: dict[str, bool] = {}
    for entry in entries:
        for name in map(entry.file_of, entry.batch_stems):
            must_be_sealed[name] = entry.has_checksums or must_be_sealed.get(name, False)
    verdicts = at_once(lambda name: is_sound(name, store.read(name), must_be_sealed[name]), must_be_sealed)
    return {name for name, is_good in zip(must_be_sealed, verdicts) if not is_good}


def _batches_without_entries(store: Store, entries: Iterable[Entry]) -> set[int]:
    return {batch for batch in {e.batch for e in entries} - {NO_BATCH} if batches.entries_in(store, batch) is None}


def _still_there(damage: Damage, inspected: Entry, now: Entry | None) -> Damage:
    """Files are deleted only after the commit that stopped using them."""
    if not now or not now.has_facts_of(inspected):
        return Damage()
    return damage if now.batch == inspected.batch else Damage(damage.facts, damage.derived)
