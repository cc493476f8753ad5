"""List runs, and select them by their labels. The key `job` also matches a job that was inferred."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tracewh.catalog.querying import records
from tracewh.catalog.storage_sql import has_labels
from tracewh.compare import jobs
from tracewh.compare.series import check_label_names, no_match
from tracewh.errors import TracewhError
from tracewh.sessions.reading import check_runs
from tracewh.store.connection import Connection

RELATIONS = ("run_profiles", "run_jobs", "labels")
RUN_COLUMNS = (
    "run", "time", "job", "traces", "hardware", "ranks", "basis", "labels", "time_source", "ranks_present", "is_pruned"
)  # fmt: skip


def listed_runs(connection: Connection, where: Mapping[str, str]) -> list[dict[str, Any]]:
    """The runs that have these labels, oldest first."""
    condition = jobs.selected(connection, where)
    query = f"""SELECT {", ".join(RUN_COLUMNS)} FROM run_profiles LEFT JOIN run_jobs USING (run)
        WHERE {condition} ORDER BY time, run"""
    return records(connection, query)


def run_names(connection: Connection, where: Mapping[str, str], among: Sequence[str] | None) -> list[str]:
    """The runs that have these labels. It is an error if none has, as an empty result would pass for an answer."""
    check_runs(connection, among or ())
    check_label_names(connection, where)
    condition = jobs.selected(connection, where) if jobs.JOB in where else has_labels(where)
    found = [run for (run,) in connection.execute(f"SELECT run FROM runs WHERE {condition}").fetchall()]
    if not found:
        raise TracewhError(no_match(connection, where))
    if among is not None and not set(among) & set(found):
        raise TracewhError(
            f"none of the named runs ({', '.join(among)}) has the labels of --where; leave out --run or --where"
        )
    return found if among is None else [run for run in among if run in found]


def run_read_from(connection: Connection, path: Path) -> str | None:
    """A run that was ingested from this file. The source of an archive's member starts with the archive's path."""
    query = """SELECT min(run) FROM traces, unnest($1::VARCHAR[]) AS given(path)
        WHERE source = path OR starts_with(source, path || '/')"""
    spellings = [os.fsencode(one).decode(errors="replace") for one in (os.path.abspath(path), path.resolve())]
    run: str | None = connection.execute(query, [spellings]).fetchall()[0][0]
    return run
