"""What is stored of each run's replay: its critical path, and what fixing each finding would win."""

from __future__ import annotations

from collections.abc import Iterator

import duckdb
import numpy as np
import pyarrow as pa

from tracewh.replay import check, margins
from tracewh.replay.as_graphs import uses_graphs
from tracewh.replay.changes import Scenario
from tracewh.replay.mends import AS_GRAPHS, MENDS
from tracewh.replay.model import BOUNDS, Model
from tracewh.replay.outcome import Outcome, outcome
from tracewh.replay.stretches import as_rows

LEAST_PCT = 1
"""Of a job: a finding that is worth less is not replayed, and a gain that is less is none."""
FIGURES = ("wall_ns", "gain_ns", "least_gain_ns", "most_gain_ns", "error_pct", "unexplained_pct")
TEXTS = ("finding", "change", "then_bound")
SCHEMA = pa.schema(
    [("run_number", pa.int64()), *((name, pa.string()) for name in TEXTS), *((name, pa.float64()) for name in FIGURES)]
)


class StoredReplay:
    """Of the runs that a connection sees."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, is_alone: bool) -> None:
        self._model = Model(connection, is_alone)
        self._path = self._model.path(self._model.as_recorded)
        self._lengths = self._model.lengths(self._path)

    def stretches(self) -> Iterator[tuple[np.ndarray, pa.Table]]:
        """The rows of `_path`, in parts, with the number of each row's trace. This can be done once."""
        path = self._path
        del self._path
        return as_rows(self._model, path)

    def gains(self, connection: duckdb.DuckDBPyConnection) -> tuple[np.ndarray, pa.Table]:
        """The rows of `_replayed_steps`, with the number of a trace of each row's run."""
        self._model.recording.move_to(connection)
        query = """SELECT min(number) AS trace FROM replayed JOIN _manifest USING (trace_id)
            GROUP BY run_number ORDER BY run_number"""
        rows = _steps_after(self._model, self._lengths)
        return self._model.recording.fetch(query)["trace"][rows["run_number"].to_numpy()], rows


def _steps_after(model: Model, lengths: np.ndarray) -> pa.Table:
    query = "SELECT DISTINCT finding FROM _finding_candidates WHERE worth_pct >= $1 OR finding = 'top_kernel'"
    findings = sorted(MENDS.keys() & set(model.recording.fetch(query, [LEAST_PCT])["finding"]))
    trust, gains, parts = check.trust(model, lengths), {}, [SCHEMA.empty_table()]
    for finding in findings:
        change, mend = MENDS[finding]
        if mend not in gains:
            model.tidy()
            mend(scenario := Scenario(model))
            with model.whole_job():
                gains[mend] = _gains(model, outcome(scenario, trust.margin(margins.of_finding(finding))), trust)
        runs = model.recording.runs
        rows = pa.table(
            {"run_number": np.arange(runs), "finding": [finding] * runs, "change": [change] * runs, **gains[mend]},
            SCHEMA,
        )
        parts.append(rows.filter(~uses_graphs(model)) if MENDS[finding] is AS_GRAPHS else rows)
    return pa.concat_tables(parts)


def _gains(model: Model, found: Outcome, trust: check.Trust) -> dict[str, pa.Array]:
    is_unknown = found.breaks_a_law | np.array([reason is not None for reason in trust.reasons], bool)
    steps = {"gain_ns": found.after_ns, "least_gain_ns": found.high_ns, "most_gain_ns": found.low_ns}
    is_small = model.typical.wall_ns - found.after_ns < model.typical.wall_ns * LEAST_PCT / 100
    bound = np.zeros(len(is_small), int)
    if is_small.any():
        bound = model.shares_pct(model.lengths(model.path(found.replay))).argmax(axis=0)
    return {
        "wall_ns": pa.array(model.typical.wall_ns),
        "then_bound": pa.array(np.array(BOUNDS)[bound], mask=is_unknown | ~is_small),
        **{name: pa.array(model.typical.wall_ns - ns, mask=is_unknown) for name, ns in steps.items()},
        "error_pct": pa.array(trust.error_pct, mask=np.isnan(trust.error_pct)),
        "unexplained_pct": pa.array(trust.unexplained_pct),
    }
