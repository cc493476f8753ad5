"""Write the batch of pruned runs again: without its damaged files, and without secrets that an earlier release kept."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pyarrow.parquet as pq
from msgspec.structs import replace

from tracewh import versions
from tracewh.catalog import Catalog
from tracewh.catalog.model import family_of
from tracewh.derive import secrets
from tracewh.store import batches, log, pruned
from tracewh.store.adopting import adopt_whole
from tracewh.store.entries import Entry, by_run, members_of, new_id
from tracewh.store.interface import Store
from tracewh.upkeep.damage import Damage


def may_hold_secrets(entry: Entry) -> bool:
    return entry.versions.get("secrets", 0) < versions.DERIVATIONS["secrets"]


def damaged_originals(entry: Entry, damage: dict[str, Damage]) -> set[str]:
    """The stems of a pruned trace's files that are damaged, and cannot be made again."""
    return damage.get(entry.trace_id, Damage()).stems - set(entry.remade) if entry.is_pruned else set()


def lost_summaries(catalog: Catalog, run: Sequence[Entry], damage: dict[str, Damage]) -> list[str]:
    """The families that a pruned run is without, once its damaged files are left out."""
    missing: set[str] = set()
    for entry in (entry for entry in run if entry.is_pruned):
        kept = pruned.originals(entry, damage.get(entry.trace_id, Damage()).stems)
        missing |= {*entry.lost, *({*map(family_of, pruned.originals(entry))} - {*map(family_of, kept)})}
    return pruned.losses(catalog, missing)


def rewrite(store: Store, catalog: Catalog, entries: Sequence[Entry], damage: dict[str, Damage]) -> set[str]:
    """`entries` are whole runs. Returns those that were written. A catch-up then casts their rows again."""
    with log.held(store), store.stage() as stage:
        batch, new, moves = new_id(), [], []
        for run in by_run(entries).values():
            lost = lost_summaries(catalog, run, damage)
            kept = {old.trace_id: _kept(old, damage, lost, batch) for old in run if old.is_pruned}
            members = members_of([kept.get(entry.trace_id, entry) for entry in run], ())
            for old in (old for old in run if old.is_pruned):
                new.append(replace(kept[old.trace_id], members=members if old.run_summaries else ""))
                moves += batches.moves_of(store, old, new[-1])
        batches.write_rows(stage / new[0].batch_folder, moves)
        for file in (stage / new[0].batch_folder).iterdir():
            _remove_secrets(file)
        return adopt_whole(store, stage, entries, batches.sealed(stage, new))


def _kept(entry: Entry, damage: dict[str, Damage], lost: list[str], batch: int) -> Entry:
    """As a new generation, so that its old rows are erased wherever they lie."""
    stems = pruned.originals(entry, damage.get(entry.trace_id, Damage()).stems)
    cleaned = (
        entry.versions | {"secrets": versions.DERIVATIONS["secrets"]} if may_hold_secrets(entry) else entry.versions
    )
    return replace(pruned.with_only(entry, stems), gen=new_id(), batch=batch, lost=lost, versions=cleaned)


def _remove_secrets(file: Path) -> None:
    rows = pq.read_table(file, arrow_extensions_enabled=False)
    if not (cleaned := secrets.from_stored_rows(family_of(file.stem), rows)).equals(rows):
        pq.write_table(cleaned, file, compression="zstd", store_schema=False)
