"""Batches: folders with the small tables and summaries of many traces, so that many runs are few files.

A batch never changes. Rows move by being written into a new one, in a stage, which a commit then names.
"""

from __future__ import annotations

import gzip
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import duckdb
import msgspec
from msgspec.structs import replace

from tracewh.catalog import Relation
from tracewh.catalog.storage_sql import BATCHES_FOLDER, copy_to, file_columns, file_list, identifier, literal, no_rows
from tracewh.errors import DamageError
from tracewh.store import checked, disk, seals
from tracewh.store.connection import plain
from tracewh.store.entries import Entry, new_id
from tracewh.store.interface import Store

ENTRIES_FILE = "entries.json.gz"
"""A copy of its traces' entries, from which a lost log is made again."""
MOST_TRACES = 2048
MOST_BYTES = 16 << 20
ALWAYS_MERGED = 1 / 16


class Move(NamedTuple):
    """The rows that the entry `old` of `store` has in one file."""

    store: Store
    old: Entry
    stem: str
    gen: int
    """The generation that they belong to afterwards."""
    new_stem: str = ""
    """If they go into a file of another definition."""


def moves_of(store: Store, old: Entry, new: Entry, leave_out: Collection[str] = ()) -> list[Move]:
    """Of all that the new entry lists, whichever release defined it."""
    return [Move(store, old, stem, new.gen) for stem in new.batch_stems if stem not in leave_out]


def merged(store: Store, stage: Path, entries: Sequence[Entry]) -> list[Entry]:
    """A batch with the rows of these traces, from whichever batches they are in, and no others."""
    return written(stage, entries, [move for entry in entries for move in moves_of(store, entry, entry)])


def written(stage: Path, entries: Sequence[Entry], moves: Iterable[Move], cast: Iterable[Relation] = ()) -> list[Entry]:
    """A new batch for these entries. Returns them as they name it."""
    batch = new_id()
    entries = [replace(entry, batch=batch) for entry in entries]
    write_rows(stage / entries[0].batch_folder, moves, cast)
    return sealed(stage, entries)


def write_rows(folder: Path, moves: Iterable[Move], cast: Iterable[Relation] = ()) -> None:
    """Each relation in `cast` gets a file with its own columns. One that the moved rows lack is NULL."""
    folder.mkdir(parents=True, exist_ok=True)
    relations = {relation.stem: relation for relation in cast}
    files: dict[str, dict[str, list[Move]]] = {stem: {} for stem in relations}
    for move in moves:
        files.setdefault(move.new_stem or move.stem, {}).setdefault(move.stem, []).append(move)
    if not files:
        return
    paths = _located([move for sources in files.values() for own in sources.values() for move in own])
    with closing(plain(folder.with_name(f"spill-{folder.name}"))) as connection:
        for stem, sources in files.items():
            parts, file = [_moved_rows(own, paths) for own in sources.values()], folder / f"{stem}.parquet"
            try:
                connection.execute(_copy_statement(parts, relations.get(stem), file))
            except duckdb.InvalidInputException as error:  # a file of version 0.1 has no checksum to tell it sooner
                cause = str(error).partition("\n")[0]
                raise DamageError(f"a {stem}.parquet is damaged ({cause}); `tracewh verify` names it") from None


def sealed(stage: Path, entries: Sequence[Entry]) -> list[Entry]:
    """Finish the batch of these entries: its checksums, its copy of the entries, and all of it on the disk."""
    folder = stage / entries[0].batch_folder
    files = list(folder.iterdir())
    for file in files:
        seals.seal_file(file.relative_to(stage).as_posix(), file)
    fill = max(len(entries) / MOST_TRACES, sum(file.stat().st_size for file in files) / MOST_BYTES)
    # A pruned trace's rows are all that there is. Any other's count only once they are computed from its events.
    done = [replace(e, batch_fill=round(fill, 4), has_checksums=e.has_checksums or e.is_pruned) for e in entries]
    disk.write(folder / ENTRIES_FILE, gzip.compress(msgspec.json.encode(done), 1, mtime=0))
    disk.flush(folder)
    return done


def entries_in(store: Store, batch: int) -> list[Entry] | None:
    """As they were when the batch was written. None if that file is missing or damaged."""
    data = store.read(f"{BATCHES_FOLDER}/{batch}/{ENTRIES_FILE}")
    try:
        return msgspec.json.decode(gzip.decompress(data or b""), type=list[Entry])
    except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError):
        return None


def worth_merging(entries: Iterable[Entry]) -> list[Entry]:
    """Those of the smallest batches. A larger one joins only once the others match it, so few rows move often."""
    batches = defaultdict(list)
    for entry in entries:
        batches[entry.batch].append(entry)
    chosen: list[list[Entry]] = []
    total = 0.0
    for batch in sorted(batches.values(), key=lambda batch: batch[0].batch_fill):
        fill = batch[0].batch_fill
        if total + fill > 1 or fill > max(2 * total, ALWAYS_MERGED):
            if len(chosen) > 1:
                break
            chosen, total = [], 0.0
        chosen.append(batch)
        total += fill
    return [entry for batch in chosen for entry in batch] if len(chosen) > 1 else []


def _located(moves: Sequence[Move]) -> dict[tuple[Store, str], Path]:
    """A new checksum must not vouch for damaged rows, so the old one is checked."""
    must_be_sealed = {move.old.file_of(move.stem) for move in moves if move.old.has_checksums}

    def is_sound(name: str, path: Path) -> bool:
        return checked.holds_its_seal(name, path) and (name not in must_be_sealed or seals.is_sealed(path.read_bytes()))

    paths: dict[tuple[Store, str], Path] = {}
    for store in {move.store for move in moves}:
        names = sorted({move.old.file_of(move.stem) for move in moves if move.store is store})
        paths |= {(store, name): path for name, path in zip(names, checked.paths(store, names, is_sound))}
    return paths


def _moved_rows(moves: Sequence[Move], paths: dict[tuple[Store, str], Path]) -> str:
    sources = [paths[move.store, move.old.file_of(move.stem)] for move in moves]
    numbers = {path: number for number, path in enumerate(dict.fromkeys(sources))}
    places = literal(" ".join(f"{numbers[path]}/{move.old.gen}" for path, move in zip(sources, moves)))
    gens = literal(" ".join(str(move.gen) for move in moves))
    return f"""SELECT f.* REPLACE (_new_gen::BIGINT AS _gen)
        FROM read_parquet({file_list(numbers)}, hive_partitioning = false, union_by_name = true) f
        JOIN (SELECT unnest(string_split({places}, ' ')) AS _place, unnest(string_split({gens}, ' ')) AS _new_gen)
          ON _place = f.file_index || '/' || f._gen"""


def _copy_statement(parts: list[str], relation: Relation | None, file: Path) -> str:
    if not relation:
        rows = " UNION ALL BY NAME ".join(parts)
        return f"COPY ({rows}) TO {literal(str(file))} (FORMAT parquet, COMPRESSION zstd)"
    columns = file_columns(relation)
    cells = ", ".join(f"TRY_CAST({identifier(c.name)} AS {c.type}) AS {identifier(c.name)}" for c in columns)
    return copy_to(relation, f"SELECT {cells} FROM ({' UNION ALL BY NAME '.join([no_rows(columns), *parts])})", file)
