"""Compute stored summaries afresh, and name those that differ."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import duckdb

from tracewh.build import summarising
from tracewh.catalog import Catalog, Relation
from tracewh.catalog.storage_sql import comparable, file_list
from tracewh.store import checked
from tracewh.store.connection import Connection, plain
from tracewh.store.entries import Entry
from tracewh.store.interface import Store

Locate = Callable[[str], Path]


def wrong_summaries(
    store: Store, catalog: Catalog, entries: Sequence[Entry], whole_runs: Sequence[str]
) -> dict[str, list[str]]:
    """Their names, by the trace that holds them. The traces' files match their checksums."""
    wrong = defaultdict(list)
    summarised = {entry.run for entry in entries if entry.file_with(catalog.relations["time_ledger"])} & set(whole_runs)
    with tempfile.TemporaryDirectory(prefix="tracewh-") as scratch, closing(plain()) as connection:
        bare = [entry.without_summaries() for entry in entries]
        fresh = summarising.summarised(store, catalog, Path(scratch), bare, whole_runs)
        for relation in catalog.stored_as("gathered", "summary", "detail"):
            # A detail that spans a run is only final once the run's summaries are stored, and takes all of the run.
            known = [entry for entry in fresh if entry.run in summarised or not relation.is_run_detail]
            expected = _digests(connection, relation, known, Path(scratch).joinpath)
            stored = _digests(connection, relation, entries, lambda name: checked.for_queries(store, [name])[0])
            for key, (entry, digest) in stored.items():
                if key in expected and digest != expected[key][1]:
                    wrong[entry.trace_id].append(relation.name)
    return wrong


def _digests(
    connection: Connection, relation: Relation, entries: Sequence[Entry], locate: Locate
) -> dict[str, tuple[Entry, object]]:
    """Of the rows that each trace or run has in the relation."""
    holders = [(entry, name) for entry in entries if (name := entry.file_with(relation))]
    cells = ", ".join(map(comparable, relation.stored_columns))
    by_file: dict[str, dict[int, int] | None] = {}
    for name, entry in {name: entry for entry, name in holders}.items():
        rows = f"read_parquet({file_list([locate(name)])}, hive_partitioning = false)"
        gen = "_gen" if relation.is_batched else f"{entry.gen}::BIGINT"
        try:
            by_file[name] = dict(
                connection.execute(f"SELECT {gen}, sum(hash({cells or 0})) FROM {rows} GROUP BY 1").fetchall()
            )
        except (duckdb.InvalidInputException, duckdb.IOException, duckdb.BinderException):
            by_file[name] = None
    digests = ((entry, by_file[name]) for entry, name in holders)
    return {
        entry.run if relation.is_run_summary else entry.trace_id: (
            entry,
            "unreadable" if own is None else own.get(entry.gen),
        )
        for entry, own in digests
    }
