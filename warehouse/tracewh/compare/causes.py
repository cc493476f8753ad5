"""Ask the SQL library what a change is made of."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from tracewh.catalog.querying import records
from tracewh.compare import launches
from tracewh.compare.batches import KEY, Shared
from tracewh.compare.profiles import Profile
from tracewh.compare.results import Cause
from tracewh.store.connection import Connection

OF_PHASE = re.compile(r"phase\.(.+)\.wall_ns")
SHARED_BATCHES = "(shared batches)"


def prepare(connection: Connection, runs: Sequence[str]) -> None:
    """Work out these runs' parts once, for all the calls of `causes` that follow."""
    connection.execute("DROP TABLE IF EXISTS temp._parts")
    query = "CREATE TEMP TABLE _parts AS FROM warehouse._parts WHERE run IN (SELECT unnest($1::VARCHAR[]))"
    connection.execute(query, [list(runs)])


def are_all_on_the_host(connection: Connection, runs: Sequence[str]) -> bool:
    """After `prepare`. In a trace without GPU work, operators stand in for the kernels, and have one class."""
    query = "SELECT bool_and(class = 'host') FROM _parts WHERE kind <> 'time' AND run IN (SELECT unnest($1::VARCHAR[]))"
    return bool(connection.execute(query, [list(runs)]).fetchall()[0][0])


def has_lost(connection: Connection, runs: Sequence[str], summary: str) -> bool:
    """Whether one of the runs was pruned without this summary."""
    query = "FROM _manifest WHERE contains(lost, $2::VARCHAR) AND run IN (SELECT unnest($1::VARCHAR[]))"
    return bool(connection.execute(query, [list(runs), f" {summary} "]).fetchall())


def causes(
    connection: Connection, before: Sequence[str], after: Sequence[str], metric: str | None, level: str = "kernel"
) -> list[Cause]:
    """Only for a metric that is made of parts. If a pruned run has lost its parts, all the others' would seem new."""
    if has_lost(connection, [*before, *after], "_parts"):
        return []
    phase = OF_PHASE.fullmatch(metric or "")
    query = "FROM _diff($1::VARCHAR[], $2::VARCHAR[], $3::VARCHAR, $4::VARCHAR, $5::VARCHAR)"
    which = [phase[1], "step_wall_ns"] if phase else ["", metric]
    found = as_causes(records(connection, query, [list(before), list(after), level, *which]))
    return launches.renamed(connection, found, before[-1], after[0]) if metric == launches.METRIC else found


def phase_of(metric: str | None) -> str:
    """The phase in `_parts` that holds a metric's parts."""
    named = OF_PHASE.fullmatch(metric or "")
    return named[1] if named else "(one call)" if metric == launches.METRIC else ""


def part_ns(connection: Connection, run: str, metric: str | None, cause: Cause) -> float:
    """What a cause's kernel or part takes in one run."""
    query = "SELECT coalesce(sum(step_ns), 0) FROM _parts WHERE run = $1 AND phase = $2 AND kind = $3 AND name = $4"
    return float(connection.execute(query, [run, phase_of(metric), cause.kind, cause.name]).fetchall()[0][0])


def at_equal_batches(connection: Connection, both: Shared, level: str = "kernel") -> list[Cause]:
    """After `prepare`. Each side's mean parts over the shared batches join `_parts`, as a run of a new phase."""
    connection.execute("DELETE FROM temp._parts WHERE phase = $1::VARCHAR", [SHARED_BATCHES])
    for name, side in (("before", both.before), ("after", both.after)):
        given = [[mix.run for mix in side], [mix.phase for mix in side], both.keys.tolist()]
        wanted = f"""(run, phase) IN (SELECT (unnest($1::VARCHAR[]), unnest($2::VARCHAR[])))
            AND run IN (SELECT unnest($1::VARCHAR[])) AND {KEY} IN (SELECT unnest($3::UBIGINT[]))"""
        query = f"SELECT count(DISTINCT run) FROM _batch_parts WHERE {wanted}"
        sharing = sum(not set(given[2]).isdisjoint(mix.keys.tolist()) for mix in side)
        if connection.execute(query, given).fetchall()[0][0] < sharing:
            return []  # a run was pruned without them
        query = f"""INSERT INTO temp._parts BY NAME
            SELECT $4::VARCHAR AS run, $5::VARCHAR AS phase, kind, name, op_name, any_value(class) AS class,
              sum(COLUMNS('^(calls|step_ns|solo_ns)$') / runs / len($3::UBIGINT[]))
            FROM (
              SELECT *, count(DISTINCT run) OVER (PARTITION BY batch_size, token_band) AS runs
              FROM _batch_parts WHERE {wanted}
            )
            GROUP BY kind, name, op_name"""
        connection.execute(query, [*given, name, SHARED_BATCHES])
    query = "FROM _diff(['before'], ['after'], $1::VARCHAR, $2::VARCHAR, 'step_wall_ns')"
    return as_causes(records(connection, query, [level, SHARED_BATCHES]))


def of_metric(connection: Connection, before: list[Profile], after: list[Profile], metric: str | None) -> list[Cause]:
    # A run with steps has parts per step, and none of its whole trace.
    if metric == "wall_ns" and after[0].steps:
        return []
    prepare(connection, [profile.run for profile in (*before, *after)])
    return causes(connection, [profile.run for profile in before], [profile.run for profile in after], metric)


def as_causes(rows: list[dict[str, Any]]) -> list[Cause]:
    return [cause for cause in msgspec.convert(rows, list[Cause]) if cause.change_ns]


def label_kernels(connection: Connection, found: list[Cause], after_run: str) -> None:
    """The connection sees two runs. Where both have a label for a kernel, it gets the later run's."""
    kernels = [cause for cause in found if cause.kind == "kernel"]
    query = """SELECT name, kernel_id(name), first(label ORDER BY run = $2::VARCHAR DESC)
        FROM (SELECT unnest($1::VARCHAR[]) AS name) LEFT JOIN _kernel_labels USING (name) GROUP BY name"""
    rows = connection.execute(query, [[cause.name for cause in kernels], after_run]).fetchall()
    known = {name: (kernel_id, label) for name, kernel_id, label in rows}
    for cause in kernels:
        cause.id, cause.label = known[cause.name]


def mark_noise(found: list[Cause], whole_ns: float | None, chance_pct: float | None) -> None:
    for cause in found:
        cause.is_noise = abs(cause.change_ns) <= (whole_ns or 0) * (chance_pct or 0) / 100


def overlap_warnings(found: list[Cause]) -> list[str]:
    overlap = sum(cause.change_ns for cause in found if (cause.kind, cause.name) == ("time", "overlap"))
    if not overlap or abs(overlap) < max(abs(cause.change_ns) for cause in found) / 2:
        return []
    return ["kernels ran side by side: as far as `overlap` offsets a kernel's change, that cost or saved no wall time"]
