"""The host's calls, in lanes of threads that take turns, and the gaps between them."""

from __future__ import annotations

import numpy as np

from tracewh.arrays import NONE, Sorted, at, begins, previous, running_max
from tracewh.replay.graph import Edge, Graph
from tracewh.replay.lanes import lanes_of
from tracewh.replay.recording import Columns, Finder, Recording

FLAGS = ("is_launch", "is_copy", "is_graph", "is_blocking", "waits_for_all", "is_free", "may_sync")


class Host:
    """A call here holds the calls that are nested in it. They are sorted by lane and start.

    The end of each step on the host is a mark in the main lane: a call of no length and no event.
    """

    def __init__(self, recording: Recording, graph: Graph, origins: np.ndarray) -> None:
        given, self._graph, self._origins = recording.calls, graph, origins
        self._find = Finder(given)
        lane = lanes_of(given, recording.processes, self._compute_launched(given, recording.work))
        self._threads, first_calls = np.unique(_thread_keys(given["process"], given["thread"]), return_index=True)
        self._thread_lanes = lane[first_calls]
        given, lane = _with_marks(given, lane, recording.windows)
        order = np.lexsort((given["event_id"] >= 0, given["start"], lane))
        lane, start, end = lane[order], given["start"][order], running_max(lane[order], given["end"][order])
        is_outermost = begins(lane) | (start >= np.roll(end, 1))
        firsts = np.flatnonzero(is_outermost)
        self.lane, self.start, self.end = lane[firsts], start[firsts], end[np.roll(is_outermost, -1)]
        self.process, self.event_id, self.thread, self.name = (
            given[name][order[firsts]] for name in ("process", "event_id", "thread", "name")
        )
        self.flags = {
            name: np.logical_or.reduceat(given[name][order], firsts) if len(firsts) else given[name] for name in FLAGS
        }
        self._outermost = np.empty(len(order), np.int32)
        self._outermost[order] = np.cumsum(is_outermost) - 1
        self.starts, self.ends = graph.add_points(self.process, self.start), graph.add_points(self.process, self.end)
        self._by_lane = Sorted(self.lane, self.start)
        self.follows, self.since = self._gaps(recording.processes)
        """The point at which the gap before each call begins, and its time."""
        self.gap_ns, self.own_ns = self.start - self.since, self.end - self.start
        """What is the host's own work of that gap, and of the call. Waits are taken out as they are found."""

    def __len__(self) -> int:
        return len(self.lane)

    def finish(self) -> None:
        """Link the host's own work, and free what only the making of the graph needs."""
        calls = np.arange(len(self))
        self._graph.link(Edge.GAP, self.follows, self.starts, self.gap_ns, calls)
        self._graph.link(Edge.CALL, self.starts, self.ends, self.own_ns, calls)
        self.flags = {name: self.flags[name] for name in ("is_launch", "is_graph", "is_blocking")}
        del self.start, self.end, self.starts, self.ends, self.follows, self.since, self.gap_ns, self.own_ns
        del self.name, self._by_lane, self._graph

    def call_of(self, process: np.ndarray, event_id: np.ndarray) -> np.ndarray:
        return at(self._outermost, self._find(process, event_id), NONE)

    def lane_of(self, process: np.ndarray, thread: np.ndarray) -> np.ndarray:
        """NONE for a thread without calls."""
        keys = _thread_keys(process, thread)
        found = np.minimum(np.searchsorted(self._threads, keys), len(self._threads) - 1)
        return np.where(at(self._threads, found, NONE) == keys, at(self._thread_lanes, found, NONE), NONE)

    def latest_point(self, process: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """On the process's main lane, or else its origin; and that point's time."""
        call = self._by_lane.last_until(process, time)
        has_ended = at(self.end, call, 0) <= time
        point = np.where(has_ended, at(self.ends, call, NONE), at(self.starts, call, NONE))
        when = np.where(has_ended, at(self.end, call, 0), at(self.start, call, 0))
        return np.where((call >= 0) & (when >= 0), point, self._origins[process]), np.maximum(when, 0)

    def _compute_launched(self, calls: Columns, work: Columns) -> np.ndarray:
        call = self._find(work["process"], work["call_id"])
        is_counted = (call >= 0) & (work["activity"] == 0)
        return np.bincount(call[is_counted], (work["end"] - work["start"])[is_counted], len(calls["start"]))

    def _gaps(self, processes: int) -> tuple[np.ndarray, np.ndarray]:
        """A call of another lane follows whichever came later: its own last call, or the main lane's last point."""
        before = previous(self.lane)
        source = np.where(before >= 0, at(self.ends, before, NONE), self._origins[self.process])
        since = np.where(before >= 0, at(self.end, before, 0), np.minimum(self.start, 0))
        others = np.flatnonzero(self.lane >= processes)
        point, when = self.latest_point(self.process[others], self.start[others])
        is_later = when > since[others]
        tied = others[is_later]
        self._graph.link(Edge.ORDER, source[tied], self.starts[tied])
        source[tied], since[tied] = point[is_later], when[is_later]
        return source, since


def _thread_keys(process: np.ndarray, thread: np.ndarray) -> np.ndarray:
    return process.astype(np.int64) << 32 | thread


def _with_marks(calls: Columns, lane: np.ndarray, windows: Columns) -> tuple[Columns, np.ndarray]:
    steps = np.flatnonzero(windows["is_step"] & np.isin(windows["process"], calls["process"]))
    process, time = windows["process"][steps], windows["host_end"][steps]
    marks: dict[str, np.ndarray | int] = {
        "process": process,
        "start": time,
        "end": time,
        "event_id": NONE,
        "thread": NONE,
    }
    both = {
        name: np.append(values, np.broadcast_to(marks.get(name, 0), len(steps)).astype(values.dtype))
        for name, values in calls.items()
    }
    return both, np.append(lane, process)
