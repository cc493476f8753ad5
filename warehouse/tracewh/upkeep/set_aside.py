"""`set_aside/`: whatever a repair or a copy takes out of use, kept whole. Only the user deletes from it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

import msgspec

from tracewh.names import short_digest
from tracewh.store import batches
from tracewh.store.batches import Move
from tracewh.store.entries import Entry, holder_of
from tracewh.store.interface import Store
from tracewh.store.layout import SET_ASIDE_FOLDER
from tracewh.upkeep.damage import Damage

ENTRY_FILE = "entry.json"


def keep_file(store: Store, name: str) -> str | None:
    """Under its own path, in a folder named by its content. Returns where; None if there is no such file."""
    if (data := store.read(name)) is None:
        return None
    store.put(kept := f"{SET_ASIDE_FOLDER}/{short_digest(data)[:8]}/{name}", data)
    return kept


def keep_folder(store: Store, folder: str, target: str = "") -> str:
    target = target or f"{SET_ASIDE_FOLDER}/{folder}"
    for file in store.listed(folder):
        if (data := store.read(file.name)) is not None:
            store.put(target + file.name.removeprefix(folder), data)
    return target


def keep_trace(store: Store, entry: Entry, run: Sequence[Entry], damage: dict[str, Damage]) -> str:
    """What is left of its files, its entry, and its own and its run's summaries. Returns the folder."""
    target = keep_folder(store, entry.folder, f"{SET_ASIDE_FOLDER}/{entry.trace_id}-{entry.gen}")
    holder = holder_of(run)
    own = (stem for stem in entry.batch_stems if stem in entry.summaries)
    moves = [Move(store, entry, stem, entry.gen) for stem in own]
    moves += [Move(store, holder, stem, entry.gen) for stem in holder.run_summaries]
    damaged = [move for move in moves if move.stem in damage.get(move.old.trace_id, Damage()).stems]
    keep_batch_files(store, {move.old.file_of(move.stem) for move in damaged})
    with store.stage() as stage:
        batches.write_rows(stage / "rows", (move for move in moves if move not in damaged))
        for file in (stage / "rows").iterdir():
            store.put(f"{target}/{file.name}", file.read_bytes())
    store.put(f"{target}/{ENTRY_FILE}", msgspec.json.encode(entry))
    return target


def keep_batch_files(store: Store, names: Collection[str]) -> list[str]:
    """Each with its batch's entries, which tell whose rows are whose. Returns where those that exist are."""
    kept = [place for name in sorted(names) if (place := _keep_in_place(store, name))]
    for folder in _folders_of(names):
        _keep_in_place(store, f"{folder}/{batches.ENTRIES_FILE}")
    return kept


def _keep_in_place(store: Store, name: str) -> str | None:
    if (data := store.read(name)) is None:
        return None
    store.put(kept := f"{SET_ASIDE_FOLDER}/{name}", data)
    return kept


def _folders_of(names: Iterable[str]) -> set[str]:
    return {name.rpartition("/")[0] for name in names}
