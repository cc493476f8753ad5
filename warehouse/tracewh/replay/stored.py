"""What is stored of each run's replay: its critical path, and what mending each finding would win."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import duckdb
import numpy as np
import pyarrow as pa

from tracewh.derive.nesting import containers
from tracewh.replay.arrays import NONE, Sorted, at
from tracewh.replay.changes import STALLS, Scenario
from tracewh.replay.graph import Edge
from tracewh.replay.model import BOUNDS, HOST, Model, Path
from tracewh.replay.recording import sql

LONG_GAP_NS = 200_000
SLOW_HOST_NS = 1_000_000
LEAST_COST_PCT = 1
WORK = "SELECT process, event_id, {factor}::DOUBLE AS factor FROM replayed_work"
SYNCS = "SELECT process, event_id FROM replayed_calls SEMI JOIN blocking_calls USING (run, trace_id, event_id)"
KERNEL_FINDINGS = ("no_tensor_cores", "unfused_chain", "misaligned", "old_architecture", "partial_wave", "below_roof")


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
    return lambda scenario: scenario.scale_ranges(0, STALLS, [[cause]])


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
    "allocation": ("without allocating", _without_stalls("allocation")),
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


@contextmanager
def provided(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """For the runs that the connection sees: fill `_replayed_steps`, and give it `_stretches` for a while."""
    model = Model(connection)
    path = model.path(model.as_recorded)
    connection.register("steps_after", _steps_after(model, path))
    connection.register("stretches", _stretches(model, path))
    del model, path
    connection.execute(sql("stored"))
    yield
    connection.unregister("stretches")


def _steps_after(model: Model, path: Path) -> pa.Table:
    query = "SELECT DISTINCT finding FROM findings WHERE cost_pct >= $1"
    findings = sorted(MENDS.keys() & set(model.recording.fetch(query, [LEAST_COST_PCT])["finding"]))
    before_ns, gains, runs = model.typical_ns(model.time), {}, model.recording.runs
    for mend in dict.fromkeys(MENDS[finding][1] for finding in findings):
        gains[mend] = before_ns - _mended_ns(model, mend)
    return pa.table(
        {
            "run_number": np.tile(np.arange(runs), len(findings)),
            "finding": pa.array([finding for finding in findings for _ in range(runs)], pa.string()),
            "change": pa.array([MENDS[finding][0] for finding in findings for _ in range(runs)], pa.string()),
            "gain_ns": np.concatenate([np.empty(0), *(gains[MENDS[finding][1]] for finding in findings)]),
            "error_pct": np.tile(model.error_pct(), len(findings)),
            "unexplained_pct": np.tile(model.unexplained_pct(path), len(findings)),
        }
    )


def _mended_ns(model: Model, mend: Callable[[Scenario], object]) -> np.ndarray:
    mend(scenario := Scenario(model))
    return scenario.outcome().middle_ns


def _stretches(model: Model, path: Path) -> pa.Table:
    kind, subject = at(model.kind, path.edge, Edge.ORDER), at(model.subject, path.edge, NONE)
    call, work = np.where(kind < Edge.LAUNCH, subject, NONE), np.where(kind < Edge.LAUNCH, NONE, subject)
    event_id = np.maximum(at(model.host.event_id, call, NONE), at(model.device.event_id, work, NONE))
    process, step = model.windows["process"][path.window], model.windows["step"][path.window]
    gaps = np.flatnonzero((kind == Edge.GAP) & (path.bound == HOST) & (path.end - path.start >= LONG_GAP_NS))
    filling = _filling(model, process[gaps], at(model.host.thread, call[gaps], NONE), path.start[gaps], path.end[gaps])
    event_id[gaps] = np.where(filling >= 0, filling, event_id[gaps])
    return pa.table(
        {
            "process": process,
            "step": pa.array(step, mask=step == NONE),
            "event_id": pa.array(event_id, mask=event_id == NONE),
            "start_ns": path.start,
            "duration_ns": path.end - path.start,
            "bound": pa.DictionaryArray.from_arrays(path.bound, list(BOUNDS)),
        }
    )


def _filling(model: Model, process: np.ndarray, thread: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The innermost host event that covers half of each gap: on the thread that ends it, else on another."""
    found = np.full(len(process), NONE)
    if not len(process) or not len((ranges := model.recording.fetch(sql("long_ranges")))["start"]):
        return found
    keys, lane = np.unique(ranges["process"].astype(np.int64) << 32 | ranges["thread"], return_inverse=True)
    parent, by_start = containers(lane, ranges["end"]), Sorted(lane, ranges["start"])
    own = np.where(
        thread >= 0,
        thread,
        at(model.host.thread, np.minimum(np.searchsorted(model.host.lane, process), len(model.host) - 1), 0),
    )
    for wanted in (process.astype(np.int64) << 32 | own, process.astype(np.int64) << 32):
        lanes = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        around = np.where(
            (keys[lanes] >> 32 == process) & (found < 0), by_start.last_until(lanes, (start + end) // 2), NONE
        )
        while (around >= 0).any():
            covered = np.minimum(ranges["end"][around], end) - np.maximum(ranges["start"][around], start)
            fits = (around >= 0) & (2 * covered >= end - start)
            found[fits] = ranges["event_id"][around[fits]]
            around = at(parent, np.where(fits, NONE, around), NONE)
    return found
