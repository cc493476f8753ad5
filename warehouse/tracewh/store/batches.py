"""Batches: folders with the small tables and summaries of many traces, so that many runs are few files.

Each function here writes a new batch into a stage, and returns the entries that name it.
"""

from __future__ import annotations

import gzip
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import duckdb
import msgspec
from msgspec.structs import replace

from tracewh.catalog import Catalog, Relation
from tracewh.catalog.model import BULKY
from tracewh.catalog.storage_sql import file_list, literal
from tracewh.store import disk, summaries
from tracewh.store.connection import plain
from tracewh.store.entries import Entry, by_run, members_of, new_id
from tracewh.store.layout import Store
from tracewh.store.summaries import Compute

ENTRIES_FILE = "entries.json.gz"
"""A copy of its traces' entries, from which a damaged log is mended."""
COMPUTED_AT_ONCE = 500
EVENTS_AT_ONCE = 5_000_000
MOST_TRACES = 2048
MOST_BYTES = 16 << 20
ALWAYS_MERGED = 1 / 16


def summarised(
    store: Store,
    catalog: Catalog,
    stage: Path,
    entries: Sequence[Entry],
    whole_runs: Collection[str],
    compute: Compute = summaries.compute,
) -> list[Entry]:
    """Compute all the summaries of these traces, and of those runs whose traces are all among them."""
    of_traces, of_runs = catalog.of_traces(), catalog.of_runs() if whole_runs else []
    batch = new_id()
    renewed = [replace(entry, batch=batch, summaries=_with(entry.summaries, of_traces)) for entry in entries]
    try:
        anchored = _anchored(renewed, whole_runs, of_runs, batch)
        return _written(store, catalog, stage, entries, anchored, of_traces + of_runs, compute)
    except duckdb.DataError:
        if not whole_runs:
            raise
    # A run's summary, above all a user's own, can wait, and fail when it is asked for.
    return summarised(store, catalog, stage, entries, (), compute)


def runs_summarised(
    store: Store,
    catalog: Catalog,
    stage: Path,
    entries: Sequence[Entry],
    needed: list[Relation],
    compute: Compute = summaries.compute,
) -> list[Entry]:
    """Compute what whole runs lack, from their traces' stored summaries. One entry of each run changes."""
    runs = by_run(entries)
    stored = [{stem for entry in run for stem in entry.run_summaries} for run in runs.values()]
    wanted = [summary for summary in needed if not all(summary.stem in stems for stems in stored)]
    return _written(store, catalog, stage, entries, _anchored(entries, runs, wanted, new_id()), wanted, compute)


def merged(store: Store, stage: Path, entries: Sequence[Entry], into: Sequence[Entry] = ()) -> list[Entry]:
    """The rows of these traces, from whichever batches they are in, and no others. They may become those of `into`."""
    batch = new_id()
    renewed = [replace(entry, batch=batch) for entry in into or entries]
    (stage / renewed[0].batch_folder).mkdir(parents=True)
    carry_over(store, stage, entries, renewed, leave_out=set())
    return sealed(stage / renewed[0].batch_folder, renewed)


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


def in_portions(groups: Iterable[Sequence[Entry]], share: float = 1) -> Iterator[list[Entry]]:
    """As many groups as fit in this share of what can be computed at once, and at least one."""
    portion: list[Entry] = []
    events = 0
    for group in groups:
        size = sum(entry.events for entry in group)
        if portion and fill_of(len(portion) + len(group), events + size) > share:
            yield portion
            portion, events = [], 0
        portion += group
        events += size
    if portion:
        yield portion


def fill_of(traces: int, events: int) -> float:
    """Their share of what can be computed at once."""
    return max(traces / COMPUTED_AT_ONCE, events / EVENTS_AT_ONCE)


def _with(stems: list[str], relations: Iterable[Relation]) -> list[str]:
    """Another release's summaries are kept beside these."""
    return sorted({*stems, *(relation.stem for relation in relations)})


def _anchored(entries: Sequence[Entry], runs: Collection[str], wanted: list[Relation], batch: int) -> list[Entry]:
    """One trace of each of these runs holds the run's summaries."""
    computed = {relation.stem for relation in wanted}
    result = []
    for name, run in by_run(entries).items():
        anchor = max(run, key=lambda entry: (len(entry.run_summaries), entry.trace_id))
        if name in runs:
            stems = _with(anchor.run_summaries, wanted)
            renewed = replace(anchor, batch=batch, run_summaries=stems, members=members_of(run, stems))
        else:
            renewed = replace(anchor, run_summaries=[], members="") if computed else anchor
        result += [renewed if entry is anchor else entry for entry in run]
    return result


def _written(
    store: Store,
    catalog: Catalog,
    stage: Path,
    old: Sequence[Entry],
    new: list[Entry],
    wanted: list[Relation],
    compute: Compute,
) -> list[Entry]:
    batches = {entry.batch for entry in old}
    moving = [entry for entry in new if entry.batch not in batches]
    out = stage / moving[0].batch_folder
    out.mkdir(parents=True)
    carry_over(store, stage, old, moving, leave_out={relation.stem for relation in wanted})
    compute(summaries.Task(store, catalog, new, wanted, stage, out))
    return sealed(out, moving)


def carry_over(store: Store, stage: Path, old: Sequence[Entry], new: list[Entry], leave_out: set[str]) -> None:
    """Copy the rows that the new entries list from their old batches, whichever release defined them."""
    sources = {entry.trace_id: entry for entry in old}
    holders = defaultdict(list)
    for entry in new:
        for stem in {*entry.summaries, *entry.run_summaries} - leave_out:
            if stem.rpartition("-")[0] not in BULKY:
                holders[stem].append((sources[entry.trace_id], entry))
    if not holders:
        return
    names = {
        stem: sorted({f"{was.batch_folder}/{stem}.parquet" for was, _ in pairs}) for stem, pairs in holders.items()
    }
    paths = iter(store.staged_paths(stage, [name for own in names.values() for name in own]))
    with closing(plain(stage / "spill")) as connection:
        for stem, pairs in holders.items():
            rows = rows_moved([next(paths) for _ in names[stem]], pairs)
            target = stage / new[0].batch_folder / f"{stem}.parquet"
            connection.execute(f"COPY ({rows}) TO {literal(str(target))} (FORMAT parquet, COMPRESSION zstd)")


def rows_moved(files: Iterable[Path], pairs: Sequence[tuple[Entry, Entry]]) -> str:
    """A query for the rows that the first entry of each pair has in these files, as the second's."""
    places, gens = (literal(" ".join(texts)) for texts in zip(*((f"{a.batch}/{a.gen}", str(b.gen)) for a, b in pairs)))
    return f"""SELECT f.* EXCLUDE (_file) REPLACE (_new_gen::BIGINT AS _gen)
        FROM read_parquet({file_list(files)}, hive_partitioning = false, filename = '_file', union_by_name = true) f
        JOIN (SELECT unnest(string_split({places}, ' ')) AS _place, unnest(string_split({gens}, ' ')) AS _new_gen)
          ON _place = parse_path(_file)[-2] || '/' || _gen"""


def sealed(folder: Path, entries: list[Entry]) -> list[Entry]:
    files = list(folder.iterdir())
    fill = max(len(entries) / MOST_TRACES, sum(file.stat().st_size for file in files) / MOST_BYTES)
    entries = [replace(entry, batch_fill=round(fill, 4)) for entry in entries]
    disk.write(folder / ENTRIES_FILE, gzip.compress(msgspec.json.encode(entries), 1, mtime=0))
    for path in (*files, folder):
        disk.flush(path)
    return entries


def entries_in(folder: Path) -> list[Entry]:
    """None if that file is damaged too."""
    try:
        return msgspec.json.decode(gzip.decompress((folder / ENTRIES_FILE).read_bytes()), type=list[Entry])
    except (OSError, EOFError, zlib.error, msgspec.DecodeError):
        return []
