"""What is stored of each run's replay: its critical path, and what mending each finding would win."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import duckdb
import numpy as np
import pyarrow as pa

from tracewh.replay import check, margins
from tracewh.replay.as_graphs import uses_graphs
from tracewh.replay.changes import Scenario
from tracewh.replay.model import Model
from tracewh.replay.outcome import Outcome, outcome
from tracewh.replay.recording import WORK
from tracewh.replay.stretches import as_rows

SLOW_HOST_NS = 1_000_000
LEAST_COST_PCT = 1
SYNCS = "SELECT process, event_id FROM replayed_calls SEMI JOIN blocking_calls USING (run, trace_id, event_id)"
KERNEL_FINDINGS = ("no_tensor_cores", "unfused_chain", "misaligned", "old_architecture", "partial_wave", "below_roof")
FIGURES = ("gain_ns", "least_gain_ns", "most_gain_ns", "error_pct", "unexplained_pct")
SCHEMA = pa.schema(
    [
        ("run_number", pa.int64()),
        ("finding", pa.string()),
        ("change", pa.string()),
        *((n, pa.float64()) for n in FIGURES),
    ]
)


def _without_loss(source: str) -> Callable[[Scenario], object]:
    lost = f"(SELECT run, trace_id, event_id, lost_ns FROM {source} lost_ns > 0)"
    query = f"{WORK.format(factor='1 - lost_ns / duration_ns')} JOIN {lost} USING (run, trace_id, event_id)"
    return lambda scenario: scenario.scale_work(query)


def _without_copies(condition: str) -> Callable[[Scenario], object]:
    query = f"{WORK.format(factor=0)} SEMI JOIN (FROM transfers WHERE {condition}) USING (run, trace_id, event_id)"
    return lambda scenario: scenario.scale_work(query)


def _without_straggler(scenario: Scenario) -> None:
    scenario.mend(
        """SELECT EXISTS (FROM stragglers s WHERE is_straggler AND s.run = p.run AND s.rank = p.rank) AS is_slow
        FROM replayed p ORDER BY process"""
    )


def _without_stalls(cause: str) -> Callable[[Scenario], object]:
    return lambda scenario: scenario.scale_stalls(0, cause)


def _without_allocating(scenario: Scenario) -> None:
    scenario.scale_stalls(0, "allocation")
    scenario.remove_syncs("SELECT process, event_id FROM replayed_calls WHERE class = 'alloc'")


def _without_long_gaps(scenario: Scenario) -> None:
    others = ["data_loading", "allocation", "module_load", "profiler_overhead", "pageable_copy"]
    scenario.scale_host(0, keeping=others, longer_than_ns=SLOW_HOST_NS)


def _without_communication(scenario: Scenario) -> None:
    scenario.scale_work(f"{WORK.format(factor=0)} WHERE activity = 'communication'")


AS_GRAPHS = ("as one graph", Scenario.as_graphs)
PINNED = "direction IN ('HtoD', 'DtoH') AND host_memory IS DISTINCT FROM 'pageable'"
MENDS: dict[str, tuple[str, Callable[[Scenario], object]]] = {
    "launch_bound": AS_GRAPHS,
    "kernel_gaps": AS_GRAPHS,
    "slow_host": ("without the host's gaps of over 1 ms", _without_long_gaps),
    "input_bound": ("with loading hidden", _without_stalls("data_loading")),
    "allocation": ("without allocating", _without_allocating),
    "profiler_overhead": ("without the profiler", _without_stalls("profiler_overhead")),
    "blocking_sync": ("without syncs", lambda scenario: scenario.remove_syncs(SYNCS)),
    "exposed_communication": ("with communication hidden", _without_communication),
    "straggler": ("with that rank mended", _without_straggler),
    "exposed_copy": ("with those copies hidden", _without_copies(PINNED)),
    "device_copy": ("without those copies", _without_copies("coalesce(direction NOT IN ('HtoD', 'DtoH'), true)")),
    "small_grid": ("with full grids", _without_loss("small_grids WHERE")),
    **{
        name: ("with that mended", _without_loss(f"kernel_losses WHERE cause = '{name}' AND"))
        for name in KERNEL_FINDINGS
    },
}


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
    query = "SELECT DISTINCT finding FROM findings WHERE cost_pct >= $1"
    findings = sorted(MENDS.keys() & set(model.recording.fetch(query, [LEAST_COST_PCT])["finding"]))
    trust, gains, parts = check.trust(model, lengths), {}, [SCHEMA.empty_table()]
    for finding in findings:
        change, mend = MENDS[finding]
        if mend not in gains:
            model.tidy()
            mend(scenario := Scenario(model))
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
    return {
        **{name: pa.array(model.typical.wall_ns - ns, mask=is_unknown) for name, ns in steps.items()},
        "error_pct": pa.array(trust.error_pct, mask=np.isnan(trust.error_pct)),
        "unexplained_pct": pa.array(trust.unexplained_pct),
    }
