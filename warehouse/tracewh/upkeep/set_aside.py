"""`set_aside/`: whatever a repair or a copy takes out of use, kept whole. Only the user deletes from it."""

from __future__ import annotations

import secrets
from collections.abc import Collection, Sequence

import msgspec

from tracewh.store import batches
from tracewh.store.batches import Move
from tracewh.store.entries import Entry, holder_of
from tracewh.store.interface import Store
from tracewh.store.layout import SET_ASIDE_FOLDER
from tracewh.upkeep.damage import Damage

ENTRY_FILE = "entry.json"


def keep_file(store: Store, name: str) -> str | None:
    """For a name that comes back with other content. Returns where it is kept; None if there is no such file."""
    return _keep(store, name, f"{secrets.token_hex(4)}/{name}")


def keep_folder(store: Store, folder: str, target: str = "") -> str:
    for file in store.listed(folder):
        _keep(store, file.name, (target or folder) + file.name.removeprefix(folder))
    return f"{SET_ASIDE_FOLDER}/{target or folder}"


def keep_trace(store: Store, entry: Entry, run: Sequence[Entry], damage: dict[str, Damage]) -> str:
    """What is left of its files, its entry, and its own and its run's summaries. Returns the folder."""
    target = keep_folder(store, entry.folder, f"{entry.trace_id}-{entry.gen}")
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
    for folder in {name.rpartition("/")[0] for name in names}:
        _keep(store, f"{folder}/{batches.ENTRIES_FILE}", f"{folder}/{batches.ENTRIES_FILE}")
    return [place for name in sorted(names) if (place := _keep(store, name, name))]


def _keep(store: Store, name: str, target: str) -> str | None:
    if (data := store.read(name)) is None:
        return None
    store.put(kept := f"{SET_ASIDE_FOLDER}/{target}", data)
    return kept
