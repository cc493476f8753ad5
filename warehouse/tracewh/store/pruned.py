"""The summaries of pruned runs. Without events they cannot be computed again, so they are kept like facts.

The files that a trace had when it was pruned are its originals, and stay for good. When a definition changes, their
rows are cast to it, in further files, which `Entry.remade` lists. A run's summaries describe all its traces together,
so no trace may join or leave it.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import pyarrow.parquet as pq
from msgspec.structs import replace

from tracewh.catalog import Catalog, Relation
from tracewh.catalog.model import OWN_TOPIC, family_of
from tracewh.catalog.storage_sql import file_columns
from tracewh.errors import TracewhError
from tracewh.store import batches, checked
from tracewh.store.batches import Move
from tracewh.store.entries import Entry, by_run, holder_of, is_pruned
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest


def refusal(manifest: Manifest, runs: Iterable[str]) -> str | None:
    """Why the edits to these runs may not be made, if they change which traces a pruned run has."""
    for run in by_run(manifest.of_runs(set(runs))).values():
        for name in {manifest.before[entry.trace_id].run for entry in run if entry.is_pruned}:
            manifest.load([("run", name)])
            if {e.trace_id for e in manifest.before.values() if e.run == name} != {e.trace_id for e in run}:
                return (
                    f"run {name} was pruned, so its summaries cannot be computed again and no trace can join or "
                    "leave it; `tracewh ingest --replace` of all its files brings its events back"
                )
    return None


def check_members(manifest: Manifest) -> None:
    if reason := refusal(manifest, (entry.run for pair in manifest.edits() for entry in pair if entry)):
        raise TracewhError(reason)


def heirs(manifest: Manifest) -> list[tuple[Entry, Entry]]:
    """Each pruned trace that holds its run's summaries and gets its events back, with one that stays pruned."""
    holders = [old for old, new in manifest.edits() if old and old.is_pruned and old.run_summaries]
    staying = ((old, [entry for entry in manifest.find("run", old.run) if entry.is_pruned]) for old in holders)
    return [(old, others[0]) for old, others in staying if others and not holder_of(others).run_summaries]


def handed_over(store: Store, stage: Path, holder: Entry, heir: Entry) -> list[Entry]:
    """The two entries, once the heir holds the run's summaries."""
    stems = holder.run_summaries
    new = replace(heir, run_summaries=stems, remade=[*heir.remade, *(stem for stem in holder.remade if stem in stems)])
    moves = [*batches.moves_of(store, heir, heir), *(Move(store, holder, stem, heir.gen) for stem in stems)]
    return [replace(holder, run_summaries=[], members=""), *batches.written(stage, [new], moves)]


def originals(entry: Entry, damaged: Collection[str] = ()) -> list[str]:
    """The stems of its files that cannot be made again. For a damaged one, one that was cast from it stands in."""
    sound = [stem for stem in entry.batch_stems if stem not in damaged]
    kept = [stem for stem in sound if stem not in entry.remade]
    wanted = {family_of(stem) for stem in damaged if stem not in entry.remade} - set(map(family_of, kept))
    return [*kept, *(stem for stem in sound if family_of(stem) in wanted)]


def with_only(entry: Entry, stems: Collection[str]) -> Entry:
    own, of_run = ([stem for stem in listed if stem in stems] for listed in (entry.summaries, entry.run_summaries))
    return replace(entry, summaries=own, run_summaries=of_run, details=[], remade=[])


def losses(catalog: Catalog, missing: Collection[str]) -> list[str]:
    """Of these families of summaries, which a pruned run no longer has, those that do not follow from the rest."""
    lost = set(missing)
    for relation in catalog.of_runs():
        if relation.family in lost and _can_be_computed(catalog, relation, lost):
            lost.remove(relation.family)
    return sorted(lost)


def is_behind(catalog: Catalog, run: Sequence[Entry]) -> bool:
    """Whether it is a pruned run for which `carried_forward` has work."""
    if not is_pruned(run):
        return False
    kept, holder = [entry for entry in run if entry.is_pruned], holder_of(run)
    own = {relation.stem for relation in catalog.of_traces()}
    lacks_own = any(not entry.has_checksums or not own <= set(entry.summaries) for entry in kept)
    return lacks_own or any(r.stem not in holder.run_summaries for r in _carried_of_runs(catalog, holder.lost))


def carried_forward(store: Store, catalog: Catalog, stage: Path, entries: Sequence[Entry]) -> list[Entry]:
    """A batch that has their rows under today's definitions too: a new column is NULL, and a new summary is empty."""
    new, moves = [], []
    cast: dict[str, Relation] = {}
    for stored in by_run(entries).values():
        run = [replace(e, run_summaries=[]) for e in stored] if _was_emptied(store, stored) else stored
        holder = holder_of(run)
        lost = _lost(catalog, holder)
        for old in (entry for entry in run if entry.is_pruned):
            of_runs = _carried_of_runs(catalog, lost) if old is holder else []
            entry, own = _carried(store, old, catalog, of_runs)
            new.append(replace(entry, lost=lost))
            moves += own
            cast |= {r.stem: r for r in (*catalog.of_traces(), *of_runs)}
    return batches.written(stage, new, moves, cast.values())


def _carried(store: Store, old: Entry, catalog: Catalog, of_runs: list[Relation]) -> tuple[Entry, list[Move]]:
    names = {stem: _name_today(store, old, stem, catalog) for stem in originals(old)}
    moves = [Move(store, old, stem, old.gen, name) for stem, name in names.items()]
    by_family = {family_of(name): stem for stem, name in names.items()}
    lacking = [relation for relation in (*catalog.of_traces(), *of_runs) if relation.stem not in names.values()]
    moves += [Move(store, old, by_family[r.family], old.gen, r.stem) for r in lacking if r.family in by_family]

    def listed(stems: list[str], relations: list[Relation]) -> list[str]:
        return sorted({*(names[stem] for stem in stems if stem in names), *(r.stem for r in relations)})

    own, of_run = listed(old.summaries, catalog.of_traces()), listed(old.run_summaries, of_runs)
    return replace(old, summaries=own, run_summaries=of_run, remade=[r.stem for r in lacking]), moves


def _was_emptied(store: Store, run: Sequence[Entry]) -> bool:
    """Version 0.1 computed a pruned run's summaries from no events when its traces changed: GPU time, and no ledger."""

    def has_rows(entry: Entry, family: str) -> bool:
        files = (entry.file_of(stem) for stem in originals(entry) if family_of(stem) == family)
        return any(entry.gen in _generations_in(file) for file in checked.for_queries(store, list(files)))

    holder = holder_of(run)
    if "time_ledger" not in map(family_of, originals(holder)):
        return False
    return not has_rows(holder, "time_ledger") and any(has_rows(entry, "gpu_time") for entry in run if entry.is_pruned)


@functools.lru_cache(maxsize=64)
def _generations_in(file: Path) -> set[int]:
    return set(pq.read_table(file, columns=["_gen"])["_gen"].unique().to_pylist())


def _name_today(store: Store, entry: Entry, stem: str, catalog: Catalog) -> str:
    """Version 0.1 named a user's summary by a hash alone, which an upgrade changes. Its columns tell whose it is."""
    if family_of(stem) != OWN_TOPIC:
        return stem
    columns = _columns_of(checked.for_queries(store, [entry.file_of(stem)])[0])
    own = [relation for relation in catalog.of_runs() if relation.topic == OWN_TOPIC]
    alike = [relation for relation in own if stem.endswith(relation.version)]
    alike = alike or [relation for relation in own if [c.name for c in file_columns(relation)] == columns]
    return f"{alike[0].family}-{stem.rpartition('-')[2]}" if len(alike) == 1 else stem


@functools.lru_cache(maxsize=64)
def _columns_of(file: Path) -> list[str]:
    return pq.read_schema(file).names


def _lost(catalog: Catalog, holder: Entry) -> list[str]:
    """A run that holds no summaries at all has lost them, and must not pass for one without findings."""
    built_in = [relation.family for relation in catalog.of_runs() if relation.topic != OWN_TOPIC]
    return holder.lost if holder.run_summaries else losses(catalog, {*holder.lost, *built_in})


def _carried_of_runs(catalog: Catalog, lost: Collection[str]) -> list[Relation]:
    """The others follow from what is kept, and are computed as for any run."""
    return [relation for relation in catalog.of_runs() if not _can_be_computed(catalog, relation, lost)]


def _can_be_computed(catalog: Catalog, summary: Relation, lost: Collection[str]) -> bool:
    sources = [source for source in catalog.under([summary.name], [summary.name]) if source is not summary]
    return not any(source.is_of_events or source.family in lost for source in sources)
