"""GPU work, and what holds its start back: its launch, its stream, and other streams."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tracewh.replay.arrays import NONE, Sorted, at, begins, medians, previous, running_max
from tracewh.replay.graph import Edge, Graph
from tracewh.replay.host import Host
from tracewh.replay.recording import UNKNOWN_STREAM, Finder, Recording

LONG_AGO = -(1 << 61)
USUAL_LATENCY_NS, USUAL_GAP_NS = 4000, 1000
"""Where a trace shows none of its own."""
SURELY_QUEUED_NS = 20_000
LONGEST_USUAL_NS = 50_000
HOLDING_NS = 30_000
"""A call that copies for longer than this does more than queue the copy."""
MOST_STREAMS = 32


class Device:
    """Work is sorted by stream and start. Streams are numbered, and sorted by process."""

    def __init__(self, recording: Recording, graph: Graph, host: Host) -> None:
        given, self._graph, self._host, self._processes = recording.work, graph, host, recording.processes
        self.process, self.event_id, self.start, self.end = (
            given[name] for name in ("process", "event_id", "start", "end")
        )
        self.activity, self.step, self.find = given["activity"], given["step"], Finder(given)
        is_first = begins(self.process, given["device"], given["stream"])
        self.stream = np.cumsum(is_first) - 1
        self.stream_process, self._stream_ids = self.process[is_first], given["stream"][is_first]
        self.call = host.call_of(self.process, given["call_id"])
        # Work was issued no later than any that follows it, whatever was recorded of its own launch.
        issued = np.where(self.call >= 0, at(host.start, self.call, 0), self.start)
        self.issued = -running_max(self.stream[::-1], -issued[::-1])[::-1]
        self.by_issue, self._by_end = (
            Sorted(self.stream, self.issued),
            Sorted(self.stream, running_max(self.stream, self.end)),
        )
        self.starts, self.ends = graph.add_points(self.process, self.start), graph.add_points(self.process, self.end)
        self.before = previous(self.stream)
        self.own_ns = self.end - self.start
        """Without the wait in a collective."""
        self.in_graph, self._is_copy = (
            at(host.flags[name], self.call, False).astype(bool) for name in ("is_graph", "is_copy")
        )
        call_end = at(host.end, self.call, LONG_AGO)
        self.is_held = self._is_copy & (self.start < call_end) & (call_end - at(host.start, self.call, 0) > HOLDING_NS)
        """Whether it is a copy that its call stayed for."""
        self.ready = self._link_launches_and_streams()
        """When it could have started, by those two."""
        self._link_work(recording)

    def __len__(self) -> int:
        return len(self.start)

    def finish(self) -> None:
        """Free what only the making of the graph needs."""
        del self.end, self.starts, self.ends, self.step, self.stream, self.before, self.ready, self.gap
        del self.issued, self.by_issue, self._by_end, self._graph

    def streams_of(self, process: np.ndarray) -> Iterator[np.ndarray]:
        """Each of these processes' busiest stream, then its next busiest, and so on."""
        order = np.lexsort((-np.bincount(self.stream), self.stream_process))
        counts = np.bincount(self.stream_process, minlength=self._processes)
        first, own = (np.cumsum(counts) - counts)[process], counts[process]
        for place in range(min(int(own.max(initial=0)), MOST_STREAMS)):
            yield at(order, np.where(place < own, first + place, NONE), NONE)

    def stream_named(self, process: np.ndarray, stream_id: np.ndarray) -> np.ndarray:
        """NONE where several of the process's GPUs have a stream of that id."""
        known: dict[tuple[int, int], int] = {}
        for number, key in enumerate(zip(self.stream_process.tolist(), self._stream_ids.tolist())):
            known[key] = NONE if key in known or key[1] == UNKNOWN_STREAM else number
        return np.array([known.get(key, NONE) for key in zip(process.tolist(), stream_id.tolist())], np.int64)

    def last_done(self, stream: np.ndarray, issued_by: np.ndarray, ended_by: np.ndarray) -> np.ndarray:
        return np.minimum(self.by_issue.last_until(stream, issued_by), self._by_end.last_until(stream, ended_by))

    def _link_launches_and_streams(self) -> np.ndarray:
        host, work, is_launched = self._host, np.arange(len(self)), self.call >= 0
        from_start = self.in_graph | self._is_copy
        source = np.where(from_start, at(host.starts, self.call, NONE), at(host.ends, self.call, NONE))
        launched = np.where(from_start, at(host.start, self.call, LONG_AGO), at(host.end, self.call, LONG_AGO))
        free = at(self.end, self.before, LONG_AGO)
        group = self.process * 3 + self.in_graph + 2 * (self._is_copy & ~self.in_graph)
        was_idle = is_launched & (free < at(host.start, self.call, 0)) & ~self.is_held
        was_queued = (self.before >= 0) & (launched + SURELY_QUEUED_NS < free)
        latency = self._usual(group, self.start - launched, was_idle, USUAL_LATENCY_NS, 20 * LONGEST_USUAL_NS)
        gap = self._usual(group, self.start - free, was_queued, USUAL_GAP_NS, LONGEST_USUAL_NS)
        gap = np.where(self.start < free, self.start - free, gap)  # some kernels begin before the last one is out
        staging = self.start - np.maximum(launched, free)
        for is_chosen, kinds, lags in (
            (~self.is_held, (Edge.LAUNCH, Edge.STREAM), (latency, gap)),
            (self.is_held, (Edge.STAGING, Edge.STAGING), (staging, staging)),
        ):
            for kind, sources, lag in zip(kinds, (source, at(self.ends, self.before, NONE)), lags):
                self._graph.link(kind, np.where(is_chosen, sources, NONE), self.starts, lag, work)
        self.gap = np.maximum(gap, 0)
        return np.where(self.is_held, self.start, np.maximum(launched + latency, free + gap))

    def _usual(
        self, group: np.ndarray, lags: np.ndarray, is_sample: np.ndarray, default: int, longest: int
    ) -> np.ndarray:
        is_sample = is_sample & (abs(lags) < longest)
        return medians(group[is_sample], lags[is_sample], 3 * self._processes, default)[group]

    def _link_work(self, recording: Recording) -> None:
        """A collective ends on all ranks together, so what each waited in it aligns their clocks."""
        given = recording.collectives
        work = self.find(given["process"], given["event_id"])
        work, group, wait = (values[work >= 0] for values in (work, given["group"], given["wait"]))
        group = np.unique(group, return_inverse=True)[1]
        self.own_ns[work] -= wait
        self._graph.link(Edge.WORK, self.starts, self.ends, self.own_ns, np.arange(len(self)))
        order = np.lexsort((wait, group))
        last = work[order[begins(group[order])]]
        meeting, met = (
            self._graph.add_points(self.process[last], np.maximum(self.start[last], 0))[group],
            np.maximum(self.start[last], 0)[group],
        )
        self._graph.link(Edge.ARRIVAL, self.starts[work], meeting, met - self.start[work] - wait, work)
        self._graph.link(Edge.TRANSFER, meeting, self.ends[work], self.end[work] - met, work)
