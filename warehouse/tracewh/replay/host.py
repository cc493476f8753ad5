"""The host's calls, in lanes of threads that take turns."""

from __future__ import annotations

import numpy as np

from tracewh.replay.arrays import NONE, Sorted, at, begins, largest_of, previous, running_max
from tracewh.replay.graph import Edge, Graph
from tracewh.replay.recording import Columns, Finder, Recording

FLAGS = ("is_launch", "is_copy", "is_graph", "is_blocking", "waits_for_all")


class Host:
    """A call here holds the calls that are nested in it. They are sorted by lane and start."""

    def __init__(self, recording: Recording, graph: Graph, origins: np.ndarray) -> None:
        given, self._graph, self._origins = recording.calls, graph, origins
        lane = _lanes(given, recording.processes)
        order = np.argsort(lane, kind="stable")
        lane, start, end = lane[order], given["start"][order], running_max(lane[order], given["end"][order])
        is_outermost = begins(lane) | (start >= np.roll(end, 1))
        firsts = np.flatnonzero(is_outermost)
        self.lane, self.start, self.end = lane[firsts], start[firsts], end[np.roll(is_outermost, -1)]
        self.process, self.event_id, self.thread = (
            given[name][order[firsts]] for name in ("process", "event_id", "thread")
        )
        self.flags = {
            name: np.logical_or.reduceat(given[name][order], firsts) if len(firsts) else given[name] for name in FLAGS
        }
        self._outermost = np.empty(len(order), np.int32)
        self._outermost[order] = np.cumsum(is_outermost) - 1
        self._find = Finder(given)
        self.starts, self.ends = graph.add_points(self.process, self.start), graph.add_points(self.process, self.end)
        self._by_lane = Sorted(self.lane, self.start)
        self._link_gaps(recording.processes)

    def __len__(self) -> int:
        return len(self.lane)

    def finish(self) -> None:
        """Free what only the making of the graph needs."""
        del self.start, self.end, self.starts, self.ends, self.flags, self._by_lane, self._graph

    def call_of(self, process: np.ndarray, event_id: np.ndarray) -> np.ndarray:
        return at(self._outermost, self._find(process, event_id), NONE)

    def latest_point(self, process: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """On the process's main lane, or else its origin; and that point's time."""
        call = self._by_lane.last_until(process, time)
        has_ended = at(self.end, call, 0) <= time
        point = np.where(has_ended, at(self.ends, call, NONE), at(self.starts, call, NONE))
        when = np.where(has_ended, at(self.end, call, 0), at(self.start, call, 0))
        return np.where((call >= 0) & (when >= 0), point, self._origins[process]), np.maximum(when, 0)

    def _link_gaps(self, processes: int) -> None:
        """A call of another lane follows whichever came later: its own last call, or the main lane's last point."""
        before, calls = previous(self.lane), np.arange(len(self))
        ended = at(self.end, before, NONE)
        source, since = (
            np.where(ended >= 0, at(self.ends, before, NONE), self._origins[self.process]),
            np.maximum(ended, 0),
        )
        others = np.flatnonzero(self.lane >= processes)
        point, when = self.latest_point(self.process[others], self.start[others])
        is_later = when > since[others]
        tied = others[is_later]
        self._graph.link(Edge.ORDER, source[tied], self.starts[tied])
        source[tied], since[tied] = point[is_later], when[is_later]
        self._graph.link(Edge.GAP, source, self.starts, self.start - since, calls)


def _lanes(calls: Columns, processes: int) -> np.ndarray:
    """A process's main lane has its number. It holds the busiest thread, and those that take turns with it."""
    process = calls["process"]
    keys, thread = np.unique(process.astype(np.int64) << 32 | calls["thread"], return_inverse=True)
    takes_over = begins(thread) & ~begins(process)
    cuts_in = takes_over & (calls["start"] < np.roll(running_max(process, calls["end"]), 1))
    counts, turns = np.bincount(thread, minlength=len(keys)), np.bincount(thread, takes_over, len(keys))
    clashes = np.bincount(thread, cuts_in, len(keys)) + np.bincount(np.roll(thread, 1), cuts_in, len(keys))
    is_main = (counts >= 2 * turns) & (clashes <= turns / 20)
    is_main[largest_of(keys >> 32, np.bincount(thread, 1 + calls["is_launch"], len(keys)))] = True
    return np.where(is_main[thread], process, processes + thread).astype(np.int32)
