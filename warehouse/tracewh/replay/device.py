"""GPU work, and what holds its start back: its launch, its stream, and other streams."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tracewh.arrays import NONE, Sorted, at, begins, largest_of, medians, previous, running_max
from tracewh.replay.graph import Edge, Graph
from tracewh.replay.host import Host
from tracewh.replay.recording import Finder, Recording

LONG_AGO = -(1 << 61)
USUAL_LATENCY_NS, USUAL_GAP_NS = 4000, 1000
"""Where a trace shows none of its own."""
SURELY_QUEUED_NS = 20_000
LONGEST_USUAL_NS = 50_000
HOLDING_NS = 30_000
"""A call that copies for longer than this does more than queue the copy."""
CLOCK_SLACK_NS = 5000
MOST_STREAMS = 32


class Device:
    """Work is sorted by stream and start. Streams are numbered, and sorted by process."""

    def __init__(self, recording: Recording, graph: Graph, host: Host) -> None:
        given, self._graph, self._host, self._processes = recording.work, graph, host, recording.processes
        self.process, self.event_id, self.start, self.end = (
            given[name] for name in ("process", "event_id", "start", "end")
        )
        self.activity, self.name, self.find = given["activity"], given["name"], Finder(given)
        steps = {"process": recording.windows["process"], "event_id": recording.windows["step"] & 0xFFFFFFFF}
        self.window = Finder(steps)(self.process, given["step"] & 0xFFFFFFFF).astype(np.int32)
        """That of the step which launched it."""
        is_first = begins(self.process, given["device"], given["stream"])
        self.stream = np.cumsum(is_first, dtype=np.int32) - 1
        self.stream_process, self.stream_device, self.stream_ids = (
            given[name][is_first] for name in ("process", "device", "stream")
        )
        self.run_starts = np.flatnonzero(begins(self.stream, self.window))
        """Where the work of another stream or window begins."""
        self.call = host.call_of(self.process, given["call_id"])
        # Work was issued no later than any that follows it, whatever was recorded of its own launch.
        issued = np.where(self.call >= 0, at(host.start, self.call, 0), self.start)
        self.issued = -running_max(self.stream[::-1], -issued[::-1])[::-1]
        self.by_issue, self.by_end = (
            Sorted(self.stream, self.issued),
            Sorted(self.stream, running_max(self.stream, self.end)),
        )
        self.starts, self.ends = graph.add_points(self.process, self.start), graph.add_points(self.process, self.end)
        self.last_work, self.last_launched = self._work_of_calls()
        """Of each call; and on each call's lane, up to that call."""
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
        """When it could have started, by those two and by the waits that are known."""
        self._link_work(recording)

    def __len__(self) -> int:
        return len(self.start)

    def finish(self) -> None:
        """Link the staging of copies, and free what only the making of the graph needs."""
        held = np.flatnonzero(self.is_held)
        for source in (self._host.starts[self.call[held]], at(self.ends, self.before[held], NONE)):
            self._graph.link(Edge.STAGING, source, self.starts[held], self.staging_ns[held], held)
        del self.end, self.starts, self.ends, self.before, self.ready, self.gap, self.staging_ns, self.follows
        del self.since
        del self.issued, self.by_issue, self.by_end, self.last_work, self.last_launched, self._graph

    def link_waits(self, work: np.ndarray, awaited: np.ndarray) -> None:
        """For pairs of which it is known that the one waits for the other."""
        self._graph.link(Edge.WAIT, self.ends[awaited], self.starts[work], self.gap[work], work)
        last = largest_of(work, self.end[awaited])
        last = last[(self.end[awaited] + self.gap[work] > self.ready[work])[last] & ~self.is_held[work[last]]]
        work, awaited = work[last], awaited[last]
        self.follows[work], self.since[work] = self.ends[awaited], self.end[awaited]
        self.ready[work] = self.end[awaited] + self.gap[work]

    def is_last_issued(self, work: np.ndarray) -> np.ndarray:
        """Whether the launch of what follows on its stream is recorded, so that nothing else can have been waiting."""
        following = np.where(at(self.before, np.minimum(work + 1, len(self) - 1), NONE) == work, work + 1, NONE)
        return (work >= 0) & (at(self.call, following, 0) >= 0)

    def from_before_the_capture(self) -> np.ndarray:
        """The work without a launch that comes before all launched work of its stream."""
        is_launched = self.call >= 0
        has_launched = np.bincount(self.stream, is_launched) > 0
        return np.flatnonzero((running_max(self.stream, is_launched.astype(np.int64)) == 0) & has_launched[self.stream])

    def streams_of(self, process: np.ndarray) -> Iterator[np.ndarray]:
        """Each of these processes' busiest stream, then its next busiest, and so on."""
        order = np.lexsort((-np.bincount(self.stream), self.stream_process))
        counts = np.bincount(self.stream_process, minlength=self._processes)
        first, own = (np.cumsum(counts) - counts)[process], counts[process]
        for place in range(min(int(own.max(initial=0)), MOST_STREAMS)):
            yield at(order, np.where(place < own, first + place, NONE), NONE)

    def stream_named(self, process: np.ndarray, stream_id: np.ndarray) -> np.ndarray:
        """NONE where several of the process's GPUs have a stream of that id."""
        own = self.stream_process.astype(np.int64) << 32 | self.stream_ids & 0xFFFFFFFF
        keys, first, counts = np.unique(own, return_index=True, return_counts=True)
        wanted = process.astype(np.int64) << 32 | stream_id & 0xFFFFFFFF
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where((at(keys, found, NONE) == wanted) & (at(counts, found, 0) == 1), at(first, found, NONE), NONE)

    def last_done(self, stream: np.ndarray, issued_by: np.ndarray, ended_by: np.ndarray) -> np.ndarray:
        return np.minimum(self.by_issue.last_until(stream, issued_by), self.by_end.last_until(stream, ended_by))

    def _work_of_calls(self) -> tuple[np.ndarray, np.ndarray]:
        host, launched = self._host, np.flatnonzero(self.call >= 0)
        own, last = np.full(len(host), NONE), launched[largest_of(self.call[launched], self.end[launched])]
        own[self.call[last]] = last
        return own, at(own, running_max(host.lane, np.where(own >= 0, np.arange(len(host)), NONE)), NONE)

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
        self.follows = np.where(launched >= free, source, at(self.ends, self.before, NONE))
        self.since = np.maximum(launched, free)
        """The last thing that each is known to wait for: its point, and its time."""
        self.staging_ns = np.where(self.is_held, self.start - self.since, 0)
        for kind, sources, lag in (
            (Edge.LAUNCH, source, latency),
            (Edge.STREAM, at(self.ends, self.before, NONE), gap),
        ):
            self._graph.link(kind, np.where(self.is_held, NONE, sources), self.starts, lag, work)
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
