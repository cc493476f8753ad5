"""`verify --set-aside`: make a damaged warehouse usable again. It deletes nothing that cannot be made again."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from tracewh.build.portions import in_portions
from tracewh.catalog import Catalog
from tracewh.catalog.storage_sql import BATCHES_FOLDER
from tracewh.derive.options import DeriveOptions
from tracewh.store import batches, log, pruned
from tracewh.store.commit import commit
from tracewh.store.entries import Entry, by_run, is_pruned, trace_key
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.upkeep import damage, mend, pruned_upkeep, relist, set_aside
from tracewh.upkeep.damage import Damage
from tracewh.upkeep.refresh import refresh
from tracewh.upkeep.verify import Verified, verify


def repair(store: Store, catalog: Catalog, found: Verified) -> None:
    """Adds to `found` what it does, what is lost, and any problem that a damaged log had hidden."""
    mended = mend.mend_log(store)
    found.mended += [*mended.actions, *relist.describe(relist.relist(store))]
    found.lost += mended.losses
    if found.mended or found.lost:
        hidden = verify(store, catalog)
        found.traces, found.problems = hidden.traces, list(dict.fromkeys([*found.problems, *hidden.problems]))
    _set_aside_strays(store, found)
    for portion in in_portions(by_run(_entries_of_troubled_runs(store, found)).values()):
        _set_aside_traces(store, portion, found)
    troubled = _entries_of_troubled_runs(store, found)
    for portion in in_portions(run for run in by_run(troubled).values() if is_pruned(run)):
        _mend_pruned(store, catalog, portion, found)
    refresh(store, catalog, sorted(by_run(troubled)), DeriveOptions(), reread=False)
    found.remaining = verify(store, catalog, recomputes=False).problems


def _entries_of_troubled_runs(store: Store, found: Verified) -> list[Entry]:
    """A run may have been renamed since, so its traces' ids count too."""
    ids = {problem.trace_id for problem in found.problems if problem.trace_id}
    with log.held(store) as state:
        manifest = Manifest(state)
        manifest.load(map(trace_key, ids))
        names = {entry.run for entry in map(manifest.get, ids) if entry}
        return manifest.of_runs(names | {problem.run for problem in found.problems if problem.run})


def _set_aside_strays(store: Store, found: Verified) -> None:
    for folder in sorted(relist.strays(store).folders):
        kept = set_aside.keep_folder(store, folder)
        is_known = folder.startswith(BATCHES_FOLDER) and batches.entries_in(store, int(folder.rpartition("/")[2]))
        store.delete_folders(folder)
        if is_known:
            found.mended.append(f"{folder}, which no trace uses, is kept as {kept}")
        else:
            found.lost.append(f"whatever {folder} held, as nothing tells whose it is; it is kept as {kept}")


def _set_aside_traces(store: Store, entries: Sequence[Entry], found: Verified) -> None:
    """Those whose facts are damaged, and pruned runs of which nothing is left."""
    damaged, runs = damage.inspect(store, entries), by_run(entries)
    lost = [entry for entry in entries if damaged.get(entry.trace_id, Damage()).facts]
    lost += [entry for run in runs.values() if _has_nothing_left(run, damaged) for entry in run]
    with log.held(store):
        places = {entry.trace_id: set_aside.keep_trace(store, entry, runs[entry.run], damaged) for entry in lost}

    def take_out(manifest: Manifest) -> list[Entry]:
        manifest.load(trace_key(entry.trace_id) for entry in lost)
        unchanged = [now for entry in lost if (now := manifest.get(entry.trace_id)) and now.has_facts_of(entry)]
        for entry in unchanged:
            if _stays_in_its_run(entry, runs):
                manifest.put(replace(entry, is_pruned=True, tables=[], details=[]))
            else:
                manifest.drop(entry)
        return unchanged

    for entry in commit(store, take_out).result:
        what = "the events" if _stays_in_its_run(entry, runs) else "the summaries" if entry.is_pruned else "the facts"
        found.lost.append(
            f"run {entry.run}: {what} of trace {entry.trace_id}; what is left is in {places[entry.trace_id]}"
        )
        if not _stays_in_its_run(entry, runs):
            found.set_aside.append(entry.trace_id)


def _stays_in_its_run(entry: Entry, runs: dict[str, list[Entry]]) -> bool:
    """No trace may leave a run that is pruned in part, so this one becomes like the others."""
    return not entry.is_pruned and is_pruned(runs.get(entry.run, ()))


def _has_nothing_left(run: Sequence[Entry], damaged: dict[str, Damage]) -> bool:
    return all(e.is_pruned and not pruned.originals(e, damaged.get(e.trace_id, Damage()).stems) for e in run)


def _mend_pruned(store: Store, catalog: Catalog, entries: Sequence[Entry], found: Verified) -> None:
    """They keep every summary that is sound."""
    damaged = damage.inspect(store, [entry for entry in entries if entry.is_pruned])
    runs = {name: run for name, run in by_run(entries).items() if any(entry.trace_id in damaged for entry in run)}
    if not (troubled := [entry for run in runs.values() for entry in run]):
        return
    files = {entry.file_of(stem) for entry in troubled for stem in pruned_upkeep.damaged_originals(entry, damaged)}
    found.mended += [f"a damaged file is kept as {place}" for place in set_aside.keep_batch_files(store, files)]
    for name in sorted(pruned_upkeep.rewrite(store, catalog, troubled, damaged)):
        known = {family for entry in runs[name] for family in entry.lost}
        if lost := [
            family for family in pruned_upkeep.lost_summaries(catalog, runs[name], damaged) if family not in known
        ]:
            found.lost.append(f"run {name}: its {', '.join(lost)}; its other summaries are kept")
