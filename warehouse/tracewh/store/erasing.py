"""Leave nothing of removed traces: no rows in batches, no words in the log, and no paths among the seen objects."""

from __future__ import annotations

from contextlib import suppress

import pyarrow.compute as pc

from tracewh.errors import DamageError
from tracewh.store import batches, checkpoints, log, log_files, seen, sweep
from tracewh.store.adopting import adopt
from tracewh.store.entries import NO_BATCH, Entry
from tracewh.store.interface import GoneError, Store
from tracewh.store.manifest import Manifest


def finish_removals(store: Store) -> list[str]:
    """Erase what `rm` removed, also if it was killed or a reader held the files. Returns what `erase` does."""
    state = log.current(store)
    if not (removals := _removals(store, state)):
        return []
    if checkpoints.compacted_up_to(store, state) <= removals[-1].last:
        return erase(store)
    sweep.sweep(store, is_patient=False)
    return []


def being_removed(store: Store) -> set[str]:
    """The runs and traces that have been removed, and are not erased yet."""
    files = store.paths([span.name for span in _removals(store, log.current(store))])
    rows = (row for file in files for row in log_files.read_rows(file, ["run", "trace_id", "is_live"]).to_pylist())
    return {row[key] for row in rows if not row["is_live"] for key in ("run", "trace_id")}


def erase(store: Store) -> list[str]:
    """Returns the errors of damaged batches, which cannot be written again and so keep their rows."""
    sweep.sweep(store, is_patient=False)  # it makes room for the rest
    errors = []
    for batch in _batches_with_dead_rows(store):
        try:
            thin(store, batch)
        except DamageError as error:
            errors.append(str(error))
    with log.held(store) as state:
        seen.forget_removed(store, Manifest(state))
    checkpoints.compact(store)
    sweep.sweep(store, is_patient=False)
    return errors


def thin(store: Store, batch: int) -> None:
    """Write a batch again, with the rows of only those traces that are still in it."""
    with suppress(GoneError), log.held(store) as state, store.stage() as stage:  # gone: another writer was first
        if entries := Manifest(state).find("batch", batch):
            adopt(store, stage, entries, batches.merged(store, stage, entries), is_urgent=True)


def _removals(store: Store, state: log.State) -> list[log.Span]:
    return [span for span, note in sweep.notes_of(store, sweep.due_commits(store, state)).items() if note.is_removal]


def _batches_with_dead_rows(store: Store) -> list[int]:
    """A trace that moves to another batch leaves its rows behind, so any batch may have some of a removed one."""
    with log.held(store) as state:
        live = Manifest(state).stored_columns("gen", "batch", "run_summaries")
    generations = set(live["gen"].to_pylist())
    holding = live.filter(pc.not_equal(live["run_summaries"], " "))
    holders = set(zip(holding["gen"].to_pylist(), holding["batch"].to_pylist()))

    def is_dead(entry: Entry) -> bool:
        """A run's earlier summaries may tell of a trace that it has lost since."""
        return entry.gen not in generations or (bool(entry.run_summaries) and (entry.gen, entry.batch) not in holders)

    def has_dead_rows(entries: list[Entry] | None) -> bool:
        return entries is None or any(map(is_dead, entries))

    in_use = set(live["batch"].to_pylist()) - {NO_BATCH}
    return [batch for batch in sorted(in_use) if has_dead_rows(batches.entries_in(store, batch))]
