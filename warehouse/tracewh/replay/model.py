"""The graph of the runs that a connection sees, and its replays.

Each edge has a strict lag: a duration, a gap on the host, or a usual latency. What those leave unexplained is added to
the edge that comes last at each point. So a replay without a change is exact by construction, which says nothing about
the model: `check.py` does.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import duckdb
import numpy as np

from tracewh.arrays import BLOCK_ROWS, NONE, Sorted, at, begins, in_blocks, previous, running_max
from tracewh.replay import blocking, hidden_waits, memory, sweep, waits, windows
from tracewh.replay.device import LONGEST_USUAL_NS, Device
from tracewh.replay.forks import Forks
from tracewh.replay.graph import Edge, Graph
from tracewh.replay.host import Host
from tracewh.replay.recorded_waits import RecordedWaits
from tracewh.replay.recording import Recording
from tracewh.replay.sweep import DROPPED
from tracewh.replay.typical import Typical

BOUNDS = ("compute", "communication", "copy", "host", "latency", "unexplained")
HOST, LATENCY, UNEXPLAINED = (BOUNDS.index(name) for name in ("host", "latency", "unexplained"))
BOUND_OF_EDGE = np.array(
    [HOST if kind <= Edge.GAP_IF_WORK or kind == Edge.STAGING else LATENCY for kind in Edge], np.int8
)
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
        self.recording.is_frugal = self._is_large and is_alone
        if self.recording.is_frugal:
            memory.from_duckdb(connection)
        self._build(self.recording, Graph())

    def tidy(self) -> None:
        """For wherever much has been freed."""
        if self._is_large:
            memory.from_numpy()

    def _build(self, recording: Recording, graph: Graph) -> None:
        self.windows = recording.windows
        self.run_of_process = self.windows["run_number"][begins(self.windows["process"])]
        self._by_kind: dict[Edge, np.ndarray] = {}
        origins = graph.add_points(np.arange(recording.processes), np.zeros(recording.processes, np.int64))
        self.host, recording.calls = Host(recording, graph, origins), {}
        self.tidy()
        self.device, recording.work = Device(recording, graph, self.host), {}
        self.tidy()
        self._link(recording, graph, origins)
        self.process, self.time = graph.take_points()
        self.tidy()
        self._sort_edges(graph)
        self.tidy()
        self._anchor()
        self.tidy()

    def _link(self, recording: Recording, graph: Graph, origins: np.ndarray) -> None:
        """The waits that are known come first, and only the time that they leave can hide another."""
        host, device = self.host, self.device
        recorded = RecordedWaits(recording.waits, device)
        forks = Forks(device)
        forks.link(graph)
        waits.link_stream_waits(recording, graph, host, device, recorded)
        blocking.link_calls(recording, graph, host, device, recorded, forks)
        hidden_waits.link_hidden_waits(recording, graph, host, device)
        self._window_ends, self.capture_edges = windows.link_windows(self.windows, graph, origins, host, device)
        windows.link_graph_order(self.windows, graph, origins, host, device)
        device.finish()
        host.finish()

    @functools.cached_property
    def typical(self) -> Typical:
        """The main phase, but for a while in `whole_job`."""
        return Typical(self.windows, self.recording.chosen(False), self.walls(self.time), self.recording.runs)

    @functools.cached_property
    def _of_job(self) -> Typical:
        return Typical(self.windows, self.recording.chosen(True), self.walls(self.time), self.recording.runs)

    @property
    def has_phases(self) -> bool:
        return bool(((self._of_job.weight > 0) != (self.typical.weight > 0)).any())

    @contextmanager
    def whole_job(self) -> Iterator[None]:
        """Meanwhile, a typical step is the mean over all phases, each by how often it comes."""
        main, self.typical = self.typical, self._of_job
        try:
            yield
        finally:
            self.typical = main

    @functools.cached_property
    def host_edges(self) -> np.ndarray:
        """Those whose lag is the host's work."""
        return np.flatnonzero((self.kind <= Edge.GAP_IF_WORK) & (self.strict != DROPPED)).astype(np.int32)

    @functools.cached_property
    def window_of_host_edges(self) -> np.ndarray:
        """The step in which the main lane does each, by the host's own order; NONE for the others."""
        edges, process = self.host_edges, self.windows["process"]
        steps = Sorted(process, running_max(process, self.windows["host_end"]))
        lane = at(self.host.lane, self.subject[edges], NONE)
        window = steps.first_from(lane, self.time[self.target[edges]])
        has_begun = self.time[self.target[edges]] > self.windows["host_start"][begins(process)][process[window]]
        return np.where((self.kind[edges] <= Edge.CALL) & has_begun, window, NONE)

    def edges_of(self, *kinds: Edge) -> np.ndarray:
        for kind in kinds:
            if kind not in self._by_kind:
                self._by_kind[kind] = np.flatnonzero((self.kind == kind) & (self.strict != DROPPED)).astype(np.int32)
        return np.concatenate([self._by_kind[kind] for kind in kinds])

    def replay(self, lag: np.ndarray) -> Replay:
        return Replay(*sweep.sweep(self._order, self._first, self.source, lag, self.time))

    def walls(self, time: np.ndarray) -> np.ndarray:
        return np.maximum(time[self._window_ends] - self._window_starts(time), 0)

    def gain_ns(self, time: np.ndarray) -> np.ndarray:
        """For each run: by how much its typical step is shorter with these times."""
        return self.typical.mean_change(self.walls(self.time) - self.walls(time))

    def lengths(self, path: Path) -> np.ndarray:
        """For each bound and window: its time on the path."""
        sums = np.zeros((len(BOUNDS), len(self._window_ends)), np.int64)
        for low in range(0, len(path.edge), BLOCK_ROWS):
            part = path.part(slice(low, low + BLOCK_ROWS))
            np.add.at(sums.ravel(), part.bound * np.int64(sums.shape[1]) + part.window, part.end - part.start)
        return sums

    def shares_pct(self, lengths: np.ndarray) -> np.ndarray:
        """For each bound and run: its share of the typical step."""
        means = np.array([self.typical.mean_change(ns) for ns in lengths])
        return 100 * means / np.maximum(means.sum(axis=0), 1)

    def path(self, replay: Replay) -> Path:
        """A process's path stays its own: the wait in a collective is part of that."""
        winner = replay.winner.copy()
        work = self.edges_of(Edge.WORK)
        winner[self.target[work]] = work
        starts = self._window_starts(replay.time)
        window, edge, start, end = sweep.walk_back(self._window_ends, starts, self.source, winner, replay.time).T
        return Path(window, edge, start, end, in_blocks(self._bounds, edge, start, end))

    def _bounds(self, edge: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        kind = at(self.kind, edge, Edge.ORDER)
        bound = BOUND_OF_EDGE[kind]
        bound[(edge < 0) | (at(self._is_unexplained, edge, False) & (end - start > LONGEST_USUAL_NS))] = UNEXPLAINED
        is_work = (kind == Edge.WORK) | (kind == Edge.CROWDED)
        bound[is_work] = self.device.activity[self.subject[edge[is_work]]]
        return bound

    def _window_starts(self, time: np.ndarray) -> np.ndarray:
        return at(time[self._window_ends], previous(self.windows["process"]), 0) + self.windows["pause"]

    def _sort_edges(self, graph: Graph) -> None:
        """An edge that closes a circle is dropped.

        What happened before the first window stays as it was. Of that, only the host's own work is kept, for the laws.
        """
        target = graph.take_edges("target")
        kept = np.argsort(target, kind="stable").astype(np.int32)
        kind = graph.take_edges("kind")
        kept = kept[((self.time >= 0)[target] | (kind <= Edge.CALL))[kept]]
        self.target, self.kind = target[kept], kind[kept]
        del target, kind
        self.source, self.strict, self.subject = (graph.take_edges(name)[kept] for name in ("source", "lag", "subject"))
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
        is_there = (strict != DROPPED) & (self.kind[edges] != Edge.BETWEEN_GRAPHS) & (self.time[target] >= 0)
        room = self.time[target] - self.time[self.source[edges]]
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
