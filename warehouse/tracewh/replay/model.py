"""The graph of the runs that a connection sees, and its replays.

The strict replay has only durations, host gaps and median latencies, so its error measures the model. The anchored
one adds to each point's winning edge what that leaves unexplained. It is exact by construction, and answers start
from it.
"""

from __future__ import annotations

from typing import NamedTuple

import duckdb
import numpy as np

from tracewh.replay import blocking, memory, sweep, waits
from tracewh.replay.arrays import BLOCK_ROWS, NONE, Sorted, at, begins, in_blocks, largest_of, medians, previous
from tracewh.replay.device import LONGEST_USUAL_NS, Device
from tracewh.replay.graph import Edge, Graph
from tracewh.replay.host import Host
from tracewh.replay.recording import Finder, Recording, sql
from tracewh.replay.sweep import DROPPED

BOUNDS = ("compute", "communication", "copy", "host", "latency", "unexplained")
HOST, LATENCY, UNEXPLAINED = (BOUNDS.index(name) for name in ("host", "latency", "unexplained"))
BOUND_OF_EDGE = np.array([HOST if kind in (Edge.GAP, Edge.CALL, Edge.STAGING) else LATENCY for kind in Edge], np.int8)
POINTS_AT_ONCE = 1 << 15
MANY_EVENTS = 500_000


class Replay(NamedTuple):
    time: np.ndarray
    winner: np.ndarray


class Path(NamedTuple):
    """Its stretches, each window's from last to first."""

    window: np.ndarray
    edge: np.ndarray
    start: np.ndarray
    end: np.ndarray
    bound: np.ndarray

    def part(self, rows: slice) -> Path:
        return Path(*(column[rows] for column in self))


class Model:
    def __init__(self, connection: duckdb.DuckDBPyConnection, is_alone: bool = True) -> None:
        """Unless it `is_alone`, other queries may be running in the same database."""
        self.recording = Recording(connection)
        self._is_large = len(self.recording.calls["start"]) + len(self.recording.work["start"]) > MANY_EVENTS
        if self._is_large and is_alone:
            memory.from_duckdb(connection)
        self._build(self.recording, Graph())

    def tidy(self) -> None:
        """For wherever much has been freed."""
        if self._is_large:
            memory.from_numpy()

    def _build(self, recording: Recording, graph: Graph) -> None:
        self.windows = recording.windows
        origins = graph.add_points(np.arange(recording.processes), np.zeros(recording.processes, np.int64))
        self.host, recording.calls = Host(recording, graph, origins), {}
        self.tidy()
        self.device, recording.work = Device(recording, graph, self.host), {}
        self.tidy()
        waits.link_stream_waits(recording, graph, self.device)
        blocking.link_calls(recording, graph, self.host, self.device)
        self._window_ends = self._link_windows(graph, origins)
        self.host.finish()
        self.device.finish()
        self.process, self.time = graph.take_points()
        self.tidy()
        self._sort_edges(graph)
        self.tidy()
        self._anchor()
        self.tidy()

    def replay(self, lag: np.ndarray) -> Replay:
        return Replay(*sweep.sweep(self._order, self._first, self.source, lag, self.time))

    def walls(self, time: np.ndarray) -> np.ndarray:
        return np.maximum(time[self._window_ends] - self._window_starts(time), 0)

    def typical_ns(self, time: np.ndarray) -> np.ndarray:
        """For each run: over its processes, the mean of the main phase's central steps, as `step_flags` has them."""
        main = np.flatnonzero(self.recording.chosen["is_main"])
        process, walls = self.windows["process"][main], self.walls(time)[main]
        was_slow, order = _is_slow(process, self.walls(self.time)[main]), np.lexsort((walls, process))
        walls, counts = walls[order], np.bincount(process)[process]
        nth, cut = np.arange(len(main)) - np.searchsorted(process, process), (counts + 1) // 4
        # A change that only widens the spread must not let a slow step in, and so turn a gain into a loss.
        is_slow = _is_slow(process, walls) | (was_slow[order] & (walls > 1.1 * _middles(process, walls)))
        is_central = (nth >= cut) & (nth < counts - cut) & ~is_slow
        weight = is_central / np.bincount(process, is_central)[process]
        run = self.windows["run_number"][main]
        return self._per_run(run, walls * weight) / np.maximum(self._per_run(run, weight), 1e-9)

    def error_pct(self) -> np.ndarray:
        """For each run: how far the strict replay is from the wall time of its typical steps."""
        strict = np.where(self.kind == Edge.POSSIBLE_WAIT, DROPPED, self.strict)
        return self._share_pct(self.walls(self.replay(strict).time) - self.walls(self.time))

    def unexplained_pct(self, lengths: np.ndarray) -> np.ndarray:
        """For each run: that on the path, or the GPU's idle time before work of which too little was recorded."""
        idle = self.recording.fetch(sql("unexplained"))["share_pct"]
        return np.maximum(self.shares_pct(lengths, self.time)[UNEXPLAINED], idle)

    def lengths(self, path: Path) -> np.ndarray:
        """For each bound and window: its time on the path."""
        sums = np.zeros((len(BOUNDS), len(self._window_ends)), np.int64)
        for low in range(0, len(path.edge), BLOCK_ROWS):
            part = path.part(slice(low, low + BLOCK_ROWS))
            np.add.at(sums.ravel(), part.bound * np.int64(sums.shape[1]) + part.window, part.end - part.start)
        return sums

    def shares_pct(self, lengths: np.ndarray, time: np.ndarray) -> np.ndarray:
        """For each bound and run: its share of the typical steps."""
        return np.array([self._share_pct(ns, time) for ns in lengths])

    def path(self, replay: Replay) -> Path:
        """A process's path stays its own: the wait in a collective is part of that."""
        winner = replay.winner.copy()
        work = np.flatnonzero((self.kind == Edge.WORK) & (self.lag != DROPPED))
        winner[self.target[work]] = work
        starts = self._window_starts(replay.time)
        window, edge, start, end = sweep.walk_back(self._window_ends, starts, self.source, winner, replay.time).T
        return Path(window, edge, start, end, in_blocks(self._bounds, edge, start, end))

    def _bounds(self, edge: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        kind = at(self.kind, edge, Edge.ORDER)
        bound = BOUND_OF_EDGE[kind]
        bound[(edge < 0) | (at(self._is_unexplained, edge, False) & (end - start > LONGEST_USUAL_NS))] = UNEXPLAINED
        bound[kind == Edge.WORK] = self.device.activity[self.subject[edge[kind == Edge.WORK]]]
        return bound

    def _per_run(self, run: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(run, values, self.recording.runs)

    def _share_pct(self, of_windows: np.ndarray, time: np.ndarray | None = None) -> np.ndarray:
        run, is_typical = self.windows["run_number"], self.recording.chosen["is_typical"]
        whole = self._per_run(run, self.walls(self.time if time is None else time) * is_typical)
        return 100 * self._per_run(run, of_windows * is_typical) / np.maximum(whole, 1)

    def _window_starts(self, time: np.ndarray) -> np.ndarray:
        return at(time[self._window_ends], previous(self.windows["process"]), 0) + self.windows["pause"]

    def _link_windows(self, graph: Graph, origins: np.ndarray) -> np.ndarray:
        """A window ends with its last work, on host or GPU. No work starts before the first does."""
        windows, device = self.windows, self.device
        process, ends = windows["process"], graph.add_points(windows["process"], windows["end"])
        window = Finder({"process": process, "event_id": windows["step"] & 0xFFFFFFFF})(
            device.process, device.step & 0xFFFFFFFF
        )
        last = largest_of(device.stream * (len(ends) + 1) + window + 1, device.end)
        graph.link(Edge.ORDER, device.ends[last], at(ends, window[last], NONE))
        graph.link(Edge.ORDER, np.where(begins(process), origins[process], at(ends, previous(process), NONE)), ends)
        has_host = np.isin(process, self.host.process) | ~np.isin(process, device.process)
        host_end = np.minimum(windows["host_end"], windows["end"])
        point, since = self.host.latest_point(process, host_end)
        graph.link(Edge.GAP, np.where(has_host, point, NONE), ends, host_end - since)
        streams = np.arange(len(device.stream_process))
        first = Sorted(device.stream, device.start).first_from(streams, np.zeros_like(streams))
        graph.link(Edge.ORDER, origins[device.stream_process], at(device.starts, first, NONE))
        return ends

    def _sort_edges(self, graph: Graph) -> None:
        """What happened before the first window stays as it was. An edge that closes a circle is dropped."""
        target = graph.take_edges("target")
        kept = np.argsort(target, kind="stable").astype(np.int32)
        kept = kept[(self.time >= 0)[target[kept]]]
        self.target = target[kept]
        del target
        self.source, self.strict, self.kind, self.subject = (
            graph.take_edges(name)[kept] for name in ("source", "lag", "kind", "subject")
        )
        del kept
        self._first = self.target.searchsorted(np.arange(len(self.time) + 1, dtype=np.int32)).astype(np.int32)
        self._order = sweep.in_order(self._first, self.source)
        place = np.empty_like(self._order)
        place[self._order] = np.arange(len(place), dtype=np.int32)
        self.strict[place[self.source] >= place[self.target]] = DROPPED

    def _anchor(self) -> None:
        self.lag, self._is_unexplained = np.empty_like(self.strict), np.zeros(len(self.strict), bool)
        self.as_recorded = Replay(self.time, np.full(len(self.time), NONE, np.int32))
        for low in range(0, len(self.time), POINTS_AT_ONCE):
            self._anchor_points(self._first[low : low + POINTS_AT_ONCE + 1])

    def _anchor_points(self, first: np.ndarray) -> None:
        edges, counts = slice(first[0], first[-1]), np.diff(first)
        strict, target = self.strict[edges], self.target[edges]
        is_there, room = strict != DROPPED, self.time[target] - self.time[self.source[edges]]
        # Work that was done long before cannot explain a start, so a possible wait never wins.
        slack = np.where(is_there & (self.kind[edges] != Edge.POSSIBLE_WAIT), room - strict, np.iinfo(np.int64).max)
        reached = np.flatnonzero(counts)
        least = np.minimum.reduceat(slack, first[reached] - first[0]) if len(reached) else slack
        tightest = np.flatnonzero((slack == np.repeat(least, counts[reached])) & is_there)
        won = tightest[begins(target[tightest])]
        self.lag[edges] = np.where(is_there, np.minimum(strict, room), DROPPED)
        self._is_unexplained[edges][won] = room[won] - self.lag[edges][won] > LONGEST_USUAL_NS
        self.lag[edges][won] = room[won]
        self.as_recorded.winner[target[won]] = won + first[0]


def _is_slow(process: np.ndarray, walls: np.ndarray) -> np.ndarray:
    usual = _middles(process, walls)
    return walls > 1.1 * usual + 4.5 * _middles(process, abs(walls - usual))


def _middles(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The median of each row's group."""
    groups = int(group.max(initial=0)) + 1
    return (medians(group, values, groups, 0) - medians(group, -values, groups, 0))[group] / 2
