"""Read the histories of a metric. A series never mixes jobs, hardware, rank counts, bases or metrics."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec

from tracewh.catalog.querying import materialise
from tracewh.catalog.storage_sql import literal, text_list
from tracewh.compare.budgets import known_metrics, known_name
from tracewh.compare.jobs import JOB, note_resized, selected
from tracewh.compare.results import Point, Series, SeriesKey
from tracewh.errors import UsageError
from tracewh.names import nearest
from tracewh.store.connection import Connection

OTHER_WALL_TIMES = """(metric LIKE 'phase.%.wall_ns' OR metric = 'mean_step_wall_ns'
    OR (metric = 'wall_ns' AND main_metric = 'gpu_busy_ns'))"""


def read_series(
    connection: Connection,
    metric: str | None,
    where: Mapping[str, str],
    by: Sequence[str] = (),
    since: datetime | None = None,
    *,
    with_others: bool = False,
) -> list[Series]:
    """Longest first. Without a metric, each run counts with its main one, and `with_others` with its wall times."""
    materialise(connection, "_run_figures", "run_profiles")
    if metric:
        metric = known_name(metric, known_metrics(connection))
    check_label_names(connection, (*where, *by))
    wanted = selected(connection, where)
    others = OTHER_WALL_TIMES if with_others and not metric else "false"
    # As JSON, a long history becomes objects several times as fast as row by row.
    rows = connection.execute(
        f"""SELECT to_json(list({{run: run, time: time, value: value, labels: labels, time_source: time_source}})),
          metric, unit, job, hardware, ranks, basis,
          if(phase IN ('prefill', 'mixed') AND metric NOT LIKE 'measured.%', phase, NULL), NOT ({others})
          {"".join(", job" if key == JOB else f", labels[{literal(key)}]" for key in by)}
        FROM run_metrics JOIN (SELECT run, time_source, phase, main_metric FROM run_profiles) USING (run)
        JOIN run_jobs USING (run)
        WHERE {_may_be_wanted(connection, metric)}
          AND (coalesce(metric = $1::VARCHAR, is_main) OR {others}) AND isfinite(value)
          AND {wanted} AND coalesce(time >= $2::TIMESTAMP, true)
        GROUP BY ALL""",
        [metric, since],
    ).fetchall()
    found = [_series(key, by, msgspec.json.decode(points, type=list[Point])) for points, *key in rows]
    note_resized(connection, found)
    return longest_first(found)


def no_match(connection: Connection, where: Mapping[str, str]) -> str:
    """Why `where` selects no run."""
    query = """SELECT value
        FROM (SELECT key, value FROM labels WHERE key <> 'job' UNION ALL SELECT 'job', job FROM run_jobs)
        WHERE key = $1 AND value IS NOT NULL GROUP BY value ORDER BY count(*) DESC, value"""
    for key, wanted in where.items():
        values = [value for (value,) in connection.execute(query, [key]).fetchall()]
        if wanted not in values:
            return f"no run has {key}={wanted}; the values of {key} are {', '.join(values[:8])}"
    return "no run has all the labels of --where; `tracewh runs` shows each run's labels"


def longest_first(found: list[Series]) -> list[Series]:
    return sorted(found, key=lambda s: (-len(s.points), not s.is_asked_for, _order(s.points[0]), repr(s.key)))


def _may_be_wanted(connection: Connection, metric: str | None) -> str:
    """A condition that reaches the files, and so spares reading most other metrics."""
    query = "SELECT DISTINCT coalesce(main_metric, '') FROM run_profiles"
    names = [metric] if metric else [name for (name,) in connection.execute(query).fetchall()]
    return f"(list_contains({text_list(names)}, metric) OR metric LIKE '%wall_ns')"


def _series(cells: Sequence[Any], by: Sequence[str], points: list[Point]) -> Series:
    metric, unit, job, hardware, ranks, basis, phase, is_asked_for, *split = cells
    key = SeriesKey(
        metric=metric,
        unit=unit,
        job=job,
        hardware=hardware,
        ranks=ranks,
        basis=basis,
        by=tuple(zip(by, split)),
        phase=phase,
    )
    return Series(key=key, points=in_order(points), is_asked_for=is_asked_for)


def in_order(points: list[Point]) -> list[Point]:
    is_tied = len({point.time for point in points}) < len(points)
    return sorted(points, key=_order) if is_tied else sorted(points, key=lambda point: point.time)


def _order(point: Point) -> tuple[datetime, str]:
    return order_of(point.time, point.run)


def order_of(time: datetime, run: str) -> tuple[datetime, str]:
    """Runs of one time go by name, with run-9 before run-10."""
    return time, re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), run)


def check_label_names(connection: Connection, given: Iterable[str]) -> None:
    keys = [key for key in given if key != JOB]
    known = [key for (key,) in connection.execute("SELECT DISTINCT key FROM labels").fetchall()] if keys else []
    for key in keys:
        if key not in known:
            raise UsageError(f"no run has a label {key}{nearest(key, known) or '; `tracewh runs` shows the labels'}")


def time_warnings(points: Sequence[Point]) -> list[str]:
    guessed = sum(point.time_source == "file" for point in points)
    advice = "give them --time, or `tracewh label --time`"
    if guessed:
        return [f"{guessed} of the runs are ordered by their files' times, which may be wrong: {advice}"]
    is_tied = len({point.time for point in points}) < len(points)
    return [f"some runs have the same time, and are ordered by name: {advice}"] if is_tied else []
