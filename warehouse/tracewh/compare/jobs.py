"""Ask the SQL library which job a run is of, and how two runs' work differs."""

from __future__ import annotations

from typing import NamedTuple

from tracewh.catalog.querying import materialise
from tracewh.store.connection import Connection

HOW_TO_JOIN = "if they are one job, give them the same label `job`"


class Difference(NamedTuple):
    text: str
    is_other_work: bool
    """Else it is the same program, at other sizes or under another label."""


def difference(connection: Connection, before: str, after: str) -> Difference | None:
    """Why two runs are different jobs. The connection sees these two only."""
    query = """SELECT labels['job'], variant, is_replay, len(list_filter(items, lambda i: i.aspect = 'kernel')) > 0
        FROM _run_work JOIN run_profiles USING (run) WHERE run = $1::VARCHAR"""
    (label, variant, is_replay, has_kernels), (other_label, other_variant, other_is_replay, other_has_kernels) = (
        connection.execute(query, [run]).fetchall()[0] for run in (before, after)
    )
    if label and label == other_label:
        return None
    # Versions of a replayed kernel differ in name and size on purpose, and are paired by rules of their own.
    # A capture that lost its kernels says nothing of its job.
    can_tell = has_kernels is not None and has_kernels == other_has_kernels and not (is_replay or other_is_replay)
    if can_tell and variant != other_variant:
        ((relation,),) = connection.execute("SELECT any_value(relation) FROM _likeness").fetchall()
        if relation in (None, "other work"):
            why = "they have few kernels and operators in common"
            return Difference(f"the runs seem to be different jobs: {why}; {HOW_TO_JOIN}", True)
        if relation == "other sizes":
            why = "most of the work that they share has other sizes, as with another batch size or model"
            return Difference(f"the runs seem to be different jobs: {why}; {HOW_TO_JOIN}", False)
    if label and other_label:
        return Difference(f"the runs are labelled as different jobs: {label} and {other_label}", False)
    return None


def job_of(connection: Connection, run: str) -> str | None:
    materialise(connection, "_run_lineage", "run_jobs")
    job: str | None = connection.execute("SELECT job FROM run_jobs WHERE run = $1::VARCHAR", [run]).fetchall()[0][0]
    return job


def labelled_twin(connection: Connection, run: str) -> str | None:
    """For a run without the label `job`: the label of the runs that do its work, if they all have the same."""
    query = """WITH placed AS (FROM run_jobs JOIN _run_lineage USING (run))
        SELECT DISTINCT job FROM placed
        WHERE known_by = 'label' AND line = (SELECT line FROM placed WHERE run = $1::VARCHAR AND known_by <> 'label')"""
    labels = [job for (job,) in connection.execute(query, [run]).fetchall()]
    return labels[0] if len(labels) == 1 else None
