"""Turn a warehouse of format 1 into one of today's format.

Its traces are derived again into the new folders, beside the old ones, and committed a batch at a time. Until the
mark file is replaced, it is a whole warehouse of format 1; from then on, a whole one of format 2. So it can be
killed at any point, and goes on where it stopped.
"""

from __future__ import annotations

import functools
import logging
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from tracewh.build import summarising
from tracewh.build.portions import in_portions
from tracewh.catalog import Catalog
from tracewh.catalog.storage_sql import BATCHES_FOLDER, LOG_FOLDER, TRACES_FOLDER
from tracewh.derive.classes import RULES_FILE, KernelRules
from tracewh.errors import TracewhError
from tracewh.ingest.generation import Staged, Workshop, in_parallel
from tracewh.location import cache_folder, forget_unused
from tracewh.names import short_digest
from tracewh.report.text import inert
from tracewh.sessions import shell_views
from tracewh.store import disk, layout, log
from tracewh.store.commit import commit
from tracewh.store.entries import Entry, by_run, trace_key
from tracewh.store.layout import FORMAT_VERSION, MIGRATION_FILE, SET_ASIDE_FOLDER
from tracewh.store.manifest import Manifest
from tracewh.store.on_disk import DiskStore
from tracewh.store.stages import LOCK_FILE
from tracewh.store.tidy import tidy
from tracewh.store.trace_files import read_record
from tracewh.upkeep import format1
from tracewh.upkeep.damage import in_local_folder
from tracewh.upkeep.set_aside import ENTRY_FILE

LOG = logging.getLogger("tracewh")
NEW_FILES = (LOG_FOLDER, BATCHES_FOLDER, f"{TRACES_FOLDER}/[0-9a-f][0-9a-f]")
SLOW_FROM_TRACES = 200


def migrate(store: DiskStore, catalog: Catalog) -> None:
    with disk.locked(store.root / LOCK_FILE):  # which writers of format 1 take too
        if layout.format_of(store) < FORMAT_VERSION:
            try:
                _convert(store.root, store, catalog)
            except OSError as error:
                if error.errno not in disk.NO_ROOM:
                    raise
                _remove(store.root, NEW_FILES)
                raise TracewhError(
                    f"{store.root} has format 1, and migrating it takes room for a second copy: {error.strerror}"
                ) from None
            layout.mark(store)
        shell_views.install(store, catalog)
        _remove(store.root, [*format1.OWN_FILES, MIGRATION_FILE])


def migrated_copy(store: DiskStore, catalog: Catalog) -> DiskStore:
    """Of a warehouse that cannot be written. It is made once, in the user's cache."""
    copy = DiskStore(cache_folder() / "migrated" / short_digest(f"{store.root} {_state_of(store.root)}"))
    copy.root.mkdir(parents=True, exist_ok=True)
    with disk.locked(copy.root / LOCK_FILE):
        copy.root.touch()
        if not layout.exists(copy):
            forget_unused(copy.root.parent)
            if (store.root / RULES_FILE).is_file():
                shutil.copyfile(store.root / RULES_FILE, copy.root / RULES_FILE)
            _convert(store.root, copy, catalog)
            layout.mark(copy)
            copy.delete(MIGRATION_FILE)
    return copy


def _state_of(root: Path) -> str:
    return short_digest((root / format1.LIST_FILE).read_bytes())


def _convert(root: Path, store: DiskStore, catalog: Catalog) -> None:
    traces, note = format1.traces(root), store.root / MIGRATION_FILE
    if not note.exists() or note.read_text() != _state_of(root):  # the old release has written since the last try
        _remove(store.root, NEW_FILES)
        store.put(MIGRATION_FILE, _state_of(root).encode())
    if not store.listed(LOG_FOLDER):
        layout.begin_log(store)
    with log.held(store) as state:
        done = {entry.trace_id for entry in Manifest(state).everything()}
    if len(traces) - len(done) >= SLOW_FROM_TRACES:
        LOG.warning(
            "tracewh: migrating %d traces from format 1, once; it can be stopped and resumed", len(traces) - len(done)
        )
    folders = {listed.trace_id: folder for listed, folder in traces}
    waiting = [listed for listed, folder in traces if listed.trace_id not in done and _is_whole(store, listed, folder)]
    sizes = Counter(listed.run for listed, _ in traces)
    entries = (format1.entry_of(e, read_record(folders[e.trace_id])) for e in sorted(waiting, key=lambda e: e.run))
    with store.stage() as stage:
        workshop = Workshop(stage, catalog, KernelRules.load(root))
        for portion in in_portions([entry] for entry in entries):
            tasks = [(entry, folders[entry.trace_id]) for entry in portion]
            _commit(
                store, workshop, [s.entry for s in in_parallel(functools.partial(_derived, workshop), tasks)], sizes
            )


def _is_whole(store: DiskStore, listed: format1.Listed, folder: Path) -> bool:
    if fault := in_local_folder(folder):
        disk.link_folder(folder, kept := store.root / SET_ASIDE_FOLDER / f"{listed.trace_id}-{listed.gen}")
        disk.write(kept / ENTRY_FILE, msgspec.json.encode(listed))
        what = f"trace {listed.trace_id} of run {listed.run} is damaged ({fault.in_folder})"
        LOG.warning("tracewh: %s, so it is left out; what remains of it is in %s/", inert(what), SET_ASIDE_FOLDER)
    return not fault


def _derived(workshop: Workshop, entry: Entry, folder: Path) -> Staged:
    record = read_record(folder)
    return workshop.from_facts(entry, record, format1.items(folder, record))


def _commit(store: DiskStore, workshop: Workshop, entries: list[Entry], sizes: dict[str, int]) -> None:
    whole = [name for name, run in by_run(entries).items() if len(run) == sizes[name]]
    summarised = summarising.summarised(store, workshop.catalog, workshop.stage, entries, whole)

    def add(manifest: Manifest) -> None:
        manifest.load(trace_key(entry.trace_id) for entry in summarised)
        for entry in summarised:
            manifest.put(entry)

    commit(store, add, workshop.stage)
    tidy(store)


def _remove(root: Path, patterns: Sequence[str]) -> None:
    for pattern in patterns:
        for path in root.glob(pattern):
            disk.remove(path)
