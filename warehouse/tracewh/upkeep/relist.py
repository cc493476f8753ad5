"""Bring back traces that the log has lost, as when it was damaged, or restored from a backup.

Each batch has a copy of its traces' entries, and each trace's folder is complete in itself.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from tracewh.catalog.storage_sql import BATCHES_FOLDER, TRACES_FOLDER
from tracewh.derive.options import DeriveOptions
from tracewh.report.text import count_of
from tracewh.store import batches, claims, log, said, sweep
from tracewh.store.commit import commit
from tracewh.store.entries import FOLDER, SHORTEST_ID, Entry, Origin, by_run, members_of, trace_key
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.store.trace_files import RECORD_FILE, decoded_record


@dataclass(frozen=True)
class Strays:
    folders: set[str]
    """Those of traces and batches that no commit names, no writer claims, and nothing has marked for deletion."""
    in_use: dict[str, float]
    """These and the named ones, each with the time at which it was last written to."""


def strays(store: Store, damaged: log.State | None = None) -> Strays:
    """Of the newest state, unless a damaged one is given."""
    # In this order: a folder is claimed before it is put, and committed before its claim ends.
    there: dict[str, float] = {}
    for file in (file for file in store.listed(TRACES_FOLDER, BATCHES_FOLDER) if FOLDER.fullmatch(file.folder)):
        there[file.folder] = max(there.get(file.folder, 0), file.modified)
    claimed = claims.claimed(store)
    if damaged:
        named, garbage = _named_and_garbage(store, damaged)
    else:
        with log.held(store) as state:
            named, garbage = _named_and_garbage(store, state)
    # A folder's deletion may have ended, and its commit gone, since the listing.
    folders = {file.folder for file in store.listed(*(there.keys() - named - claimed - garbage))}
    return Strays(folders, {folder: time for folder, time in there.items() if folder in named or folder in folders})


def relist(store: Store) -> list[Entry]:
    """Returns the entries that came back."""
    found = strays(store)
    return commit(store, lambda manifest: put_back(store, manifest, found)).result if found.folders else []


def put_back(store: Store, manifest: Manifest, found: Strays, has_gaps: bool = False) -> list[Entry]:
    """Edit the manifest. If the log has no gaps, it is believed wherever the files that it names are there."""
    if not found.folders and not has_gaps:
        return []
    memories = _memories(store, found)
    manifest.load(key for trace_id in memories for key in (trace_key(trace_id), ("replaces", trace_id)))
    replaced = {trace_id for own in memories.values() for entry in own for trace_id in entry.replaces}
    departed, back = manifest.departed(), []
    for trace_id, own in memories.items():
        listed = manifest.get(trace_id)
        is_superseded = trace_id in replaced or bool(manifest.find("replaces", trace_id))
        was_left_behind = is_superseded or (not listed and trace_id in departed)
        news = [e for e in own if found.folders & {e.folder, e.batch_folder} or (has_gaps and not was_left_behind)]
        entry = _best(listed, news, found) if news else listed
        if entry and is_superseded and entry.folder not in found.in_use and not entry.is_pruned:
            manifest.drop(entry)
        elif entry and news and (entry := _with_latest_words(entry, [*filter(None, [listed]), *own])) != listed:
            manifest.put(entry)
            back.append(entry.trace_id)
    if has_gaps:
        _take_for_pruned(manifest, found)
    _part_pruned_namesakes(manifest, back)
    return [entry for entry in map(manifest.get, back) if entry]


def describe(entries: Iterable[Entry]) -> list[str]:
    return [
        f"run {name} has {count_of(len(run), 'trace')} back{', without events' * any(e.is_pruned for e in run)}"
        for name, run in sorted(by_run(entries).items())
    ]


def _named_and_garbage(store: Store, state: log.State) -> tuple[set[str], set[str]]:
    rows = Manifest(state).stored_columns("folder", "batch", "is_pruned").select(["folder", "batch", "is_pruned"])
    named = {f"{BATCHES_FOLDER}/{batch}" for batch in rows["batch"].unique().to_pylist()}
    named |= {folder for folder, is_pruned in zip(rows[0].to_pylist(), rows[2].to_pylist()) if not is_pruned}
    return named, {folder for note in sweep.notes_of(store, state.commits).values() for folder in note.folders}


def _memories(store: Store, found: Strays) -> dict[str, list[Entry]]:
    """What the batches say of each trace, oldest first. For a folder that none knows, what the folder says."""
    memories = defaultdict(list)
    for folder in sorted(found.in_use, key=found.in_use.__getitem__):
        if folder.startswith(BATCHES_FOLDER):
            for entry in batches.entries_in(store, int(folder.rpartition("/")[2])) or ():
                memories[entry.trace_id].append(entry)
    known = {entry.folder for own in memories.values() for entry in own}
    for folder in sorted(folder for folder in found.folders - known if folder.startswith(TRACES_FOLDER)):
        for entry in _from_record(store, folder):
            memories[entry.trace_id].append(entry)
    return memories


def _best(listed: Entry | None, news: list[Entry], found: Strays) -> Entry:
    """The one with the most of its files. Among equals, the log's, else the newest."""

    def completeness(entry: Entry) -> tuple[bool, bool, bool]:
        has_events = not entry.is_pruned and entry.folder in found.in_use
        return has_events, entry.batch_folder in found.in_use, entry.is_pruned

    best = max([*filter(None, [listed]), *reversed(news)], key=completeness)
    if best is not listed and not best.is_pruned and best.folder not in found.in_use:
        return replace(best, is_pruned=True, tables=[], details=[])  # version 0.1 did not tell the batch when it pruned
    return best


def _with_latest_words(entry: Entry, others: list[Entry]) -> Entry:
    """Where it is not known which is later, the first of the others counts."""
    words = others[0]
    for other in others[1:]:
        words = said.merged(words, other)
    return said.with_words_of(entry, words)


def _take_for_pruned(manifest: Manifest, found: Strays) -> None:
    """A lost commit may have pruned a trace that has its summaries and no folder."""
    for entry in manifest.everything():
        if not entry.is_pruned and entry.folder not in found.in_use and entry.batch_folder in found.in_use:
            manifest.put(replace(entry, is_pruned=True, tables=[], details=[]))


def _part_pruned_namesakes(manifest: Manifest, back: list[str]) -> None:
    """A run's summaries count only for the traces that they were computed from, and a lost rename may join two runs."""
    for name, run in by_run(manifest.of_runs({entry.run for entry in map(manifest.get, back) if entry})).items():
        holders = [entry for entry in run if entry.is_pruned and entry.run_summaries]
        fitting = [holder for holder in holders if holder.members == members_of(run, ())]
        for holder in holders:
            own = [entry for entry in run if entry.batch == holder.batch and entry.is_pruned]
            if not fitting and holder.members == members_of(own, ()) and len(own) < len(run):
                for entry in own:
                    manifest.put(replace(entry, run=f"{name}-{holder.trace_id[:SHORTEST_ID]}"))
            elif fitting and holder is not fitting[0]:
                manifest.put(replace(holder, run_summaries=[], members=""))


def _from_record(store: Store, folder: str) -> Iterator[Entry]:
    """Its run, labels and options are unknown."""
    if not (record := decoded_record(store.read(f"{folder}/{RECORD_FILE}"))):
        return
    (trace,), (trace_id, _, gen) = record.rows("traces"), folder.rpartition("/")[2].partition("-")
    yield Entry(
        run=f"recovered/{trace_id}",
        trace_id=trace_id,
        gen=int(gen),
        time=datetime.fromisoformat(trace.get("captured_at") or trace["ingested_at"]),
        time_source="capture" if trace.get("captured_at") else "file",
        labels={},
        origin=Origin(trace_id, trace["source"]),
        format=trace["format"],
        reader_version=1,
        options=DeriveOptions(),
        tables=sorted(record.checksums),
        events=trace["events"],
        rank=trace.get("rank"),
        world_size=trace.get("world_size"),
        edited={said.INGEST: -1},
    )
