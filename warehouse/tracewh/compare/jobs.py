"""Ask the SQL library which job a run is of, and how two runs' work differs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tracewh.catalog.querying import materialise
from tracewh.catalog.storage_sql import has_labels, literal
from tracewh.compare.results import Series
from tracewh.store.connection import Connection

JOB = "job"
HOW_TO_JOIN = "if they are one job, give them the same label `job`"
OTHER_SIZES = "most of the work that they share has other sizes, as with another batch size or model"


class Difference(NamedTuple):
    text: str
    is_other_work: bool
    """Else it is the same program, at other sizes or under another label."""


def selected(connection: Connection, where: Mapping[str, str], also: str | None = None) -> str:
    """A condition on `run` and `labels`, in which the key `job` also matches a job that was inferred.

    The first call on a connection infers the jobs, from the runs that have the other labels and the run `also`.
    So the pull requests between nights have no say in the nights' jobs.
    """
    labels = has_labels({key: value for key, value in where.items() if key != JOB})
    wanted = labels if also is None else f"{labels} OR run = {literal(also)}"
    query = f"FROM warehouse._run_work SEMI JOIN (FROM runs WHERE {wanted}) USING (run)"
    connection.execute(f"CREATE TEMP VIEW IF NOT EXISTS _run_work AS {query}")
    materialise(connection, "_variants", "_likeness", "_run_lineage", "run_jobs")
    if JOB not in where:
        return labels
    return f"{labels} AND run IN (SELECT run FROM run_jobs WHERE job = {literal(where[JOB])})"


def difference(connection: Connection, before: str, after: str) -> Difference | None:
    """Why two runs are different jobs, or one job at different sizes."""
    query = """SELECT labels['job'], variant, is_replay, len(list_filter(items, lambda i: i.aspect = 'kernel')) > 0
        FROM warehouse._run_work JOIN run_profiles USING (run) WHERE run = $1::VARCHAR"""
    (label, variant, is_replay, has_kernels), (other_label, other_variant, other_is_replay, other_has_kernels) = (
        connection.execute(query, [run]).fetchall()[0] for run in (before, after)
    )
    # Versions of a replayed kernel differ in name and size on purpose, and are paired by rules of their own.
    # A capture that lost its kernels says nothing of its job.
    can_tell = has_kernels is not None and has_kernels == other_has_kernels and not (is_replay or other_is_replay)
    relation = _relation(connection, before, after) if can_tell and variant != other_variant else "same"
    if label and label == other_label:
        text = f"{before} and {after} are not alike: {OTHER_SIZES}"
        return Difference(text, False) if relation == "other sizes" else None
    if relation in ("other work", "other sizes"):
        why = "they have few kernels and operators in common" if relation == "other work" else OTHER_SIZES
        return Difference(f"the runs seem to be different jobs: {why}; {HOW_TO_JOIN}", relation == "other work")
    if label and other_label:
        return Difference(f"the runs are labelled as different jobs: {label} and {other_label}", False)
    return None


def other_sizes(connection: Connection, earlier: Sequence[str], run: str) -> str | None:
    """Why a run is unlike the earlier runs of its job, if it has other sizes and their own are steady."""
    query = "SELECT count(DISTINCT variant) FROM _run_work WHERE run IN (SELECT unnest($1::VARCHAR[]))"
    first, middle = earlier[0], earlier[len(earlier) // 2]
    if connection.execute(query, [[first, middle, run]]).fetchall()[0][0] < 2:
        return None
    if _relation(connection, middle, run) != "other sizes" or _relation(connection, first, middle) == "other sizes":
        return None
    return f"{middle} and {run} are not alike: {OTHER_SIZES}"


def _relation(connection: Connection, before: str, after: str) -> str:
    """As in `_likeness`, which is shown just these two for variants."""
    connection.execute(
        """CREATE OR REPLACE TEMP TABLE _variants AS
        SELECT variant, if(run = $1::VARCHAR, 1, 2) AS number, run AS first_run, time_ns
        FROM _run_work WHERE run IN ($1::VARCHAR, $2::VARCHAR)""",
        [before, after],
    )
    found = connection.execute("SELECT relation FROM warehouse._likeness").fetchall()
    connection.execute("DROP TABLE temp._variants")
    return str(found[0][0]) if found else "other work"


def note_resized(connection: Connection, histories: Sequence[Series]) -> None:
    """After `selected`. Where a job stopped and the same program went on at other sizes, set `Series.follows`."""
    query = """SELECT DISTINCT a.job, b.job FROM _likeness
        JOIN placed a ON a.number = earlier JOIN placed b ON b.number = later WHERE relation = 'other sizes'"""
    placed = "WITH placed AS (SELECT DISTINCT job, number FROM run_jobs JOIN _run_lineage USING (run))"
    of_job: dict[str | None, list[Series]] = {}
    for series in (series for series in histories if series.is_asked_for):
        of_job.setdefault(series.key.job, []).append(series)
    for old_job, new_job in connection.execute(f"{placed} {query}").fetchall():
        for old, new in ((old, new) for old in of_job.get(old_job, ()) for new in of_job.get(new_job, ())):
            last, is_alike = old.points[-1], (old.key.metric, old.key.hardware) == (new.key.metric, new.key.hardware)
            is_latest = not new.follows or new.follows.time < last.time
            if is_alike and is_latest and len(old.points) >= 5 and last.time < new.points[0].time:
                new.follows = last


def job_of(connection: Connection, run: str) -> str | None:
    """After `selected`."""
    job: str | None = connection.execute("SELECT job FROM run_jobs WHERE run = $1::VARCHAR", [run]).fetchall()[0][0]
    return job


def labelled_twin(connection: Connection, run: str) -> str | None:
    """For a run without the label `job`: the label of the runs that do its work, if they all have the same."""
    query = """WITH placed AS (FROM run_jobs JOIN _run_lineage USING (run))
        SELECT DISTINCT job FROM placed
        WHERE known_by = 'label' AND line = (SELECT line FROM placed WHERE run = $1::VARCHAR AND known_by <> 'label')"""
    labels = [job for (job,) in connection.execute(query, [run]).fetchall()]
    return labels[0] if len(labels) == 1 else None
