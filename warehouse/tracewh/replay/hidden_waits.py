"""Stretches on the host that look like work, and are waits for the GPU.

A thread polls a flag or an event, waits for another thread's sync, sits in a launch while the queue is full, or in a
call that synchronises by the way. None of that is named in a trace. What shows is that the stretch ends just after
some GPU work does. That may also be chance, so it counts as a wait only if it happens again and again, or if something
else tells. Otherwise both readings are linked, and the replay gives a range.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tracewh.arrays import NONE, Sorted, at, medians
from tracewh.derive.intervals import Union
from tracewh.replay.device import CLOCK_SLACK_NS, LONG_AGO, Device
from tracewh.replay.graph import Edge, Graph
from tracewh.replay.host import Host
from tracewh.replay.recording import Columns, Recording, sql

LONG_NS = 100_000
"""Shorter stretches end near some kernel's end by chance all the time."""
SHORTEST_POLL_NS = 20_000
"""A shorter gap still counts if the thread asks for the GPU's progress in it."""
CLOSE, NEAR = 0.1, 0.25
"""How soon after the work a stretch ends, as a share of its length."""
REACTION_NS = 100_000
LEAST_REPEATS, LEAST_FOR_SPREAD = 3, 5
LEAST_SHARE = 0.005
"""Doubtful stretches that take less of a process's time are not worth a look at its loader."""
OWN_NS = 10_000
"""Of a stretch that is a wait, what is taken to be work where nothing shows it."""
GAP, CALL, STAGING = range(3)
Moments = tuple[Sorted, np.ndarray]
"""An index by lane, and the times."""


class Stretches(NamedTuple):
    kind: np.ndarray
    call: np.ndarray
    """The call that it precedes, or is, or is part of."""
    subject: np.ndarray
    """That call; or the copy, for the time before a copy that its call stays for."""
    process: np.ndarray
    start: np.ndarray
    end: np.ndarray
    source: np.ndarray
    target: np.ndarray


def link_hidden_waits(recording: Recording, graph: Graph, host: Host, device: Device) -> None:
    queries = _by_lane(host, recording.queries)
    long = _long_stretches(host, device, queries[0])
    if not len(long.call) or not len(device):
        return
    evidence = _Evidence(recording, host, device, long, queries)
    is_wait, is_possible = evidence.verdicts()
    awaited = at(device.ends, evidence.work, NONE)
    # Of two readings, the recorded path takes the one that is linked first: the wait, if the GPU is mostly busy.
    leans_to_work = (evidence.busy_share < 0.9) | (evidence.busy_share_of_all < 0.75)
    for is_chosen, edge in (
        (is_wait, Edge.RESUME),
        (is_possible & leans_to_work, Edge.GAP_IF_WORK),
        (is_possible, Edge.RESUME_IF_WAIT),
        (is_possible & ~leans_to_work, Edge.GAP_IF_WORK),
    ):
        source, since = (long.source, long.start) if edge == Edge.GAP_IF_WORK else (awaited, evidence.end)
        graph.link(edge, np.where(is_chosen, source, NONE), long.target, long.end - since, long.call)
    # Until its last sign of work, the thread was not waiting.
    own_ns = np.where(evidence.is_silent, evidence.last_active - long.start, 0) + OWN_NS
    for kind, stored in ((GAP, host.gap_ns), (CALL, host.own_ns), (STAGING, device.staging_ns)):
        is_cut = (is_wait | is_possible) & (long.kind == kind)
        stored[long.subject[is_cut]] = np.minimum(own_ns, long.end - long.start)[is_cut]


def _by_lane(host: Host, moments: Columns) -> Moments:
    none = np.empty(0, np.int64)
    lane = host.lane_of(moments["process"], moments["thread"]) if moments else none
    lane, time = lane[lane >= 0], moments.get("time", none)[lane >= 0]
    order = np.lexsort((time, lane))
    return Sorted(lane[order], time[order]), time[order]


def _long_stretches(host: Host, device: Device, queries: Sorted) -> Stretches:
    gaps = np.flatnonzero(host.gap_ns >= SHORTEST_POLL_NS)
    first, last = (
        queries.first_from(host.lane[gaps], host.since[gaps]),
        queries.last_until(host.lane[gaps], host.start[gaps]),
    )
    gaps = gaps[(host.gap_ns[gaps] >= LONG_NS) | ((first >= 0) & (last > first))]
    calls = np.flatnonzero((host.own_ns >= LONG_NS) & (host.own_ns == host.end - host.start) & (host.start >= 0))
    copies = np.flatnonzero(device.staging_ns >= LONG_NS)
    copying, staged = device.call[copies], device.since[copies]
    parts = (
        (GAP, gaps, gaps, host.since[gaps], host.start[gaps], host.follows[gaps], host.starts[gaps]),
        (CALL, calls, calls, host.start[calls], host.end[calls], host.starts[calls], host.ends[calls]),
        (STAGING, copying, copies, staged, device.start[copies], device.follows[copies], device.starts[copies]),
    )
    kind, call, subject, *rest = (
        np.concatenate([np.broadcast_to(part[column], len(part[1])) for part in parts]) for column in range(7)
    )
    return Stretches(kind, call, subject, host.process[call], *rest)


class _Evidence:
    """For each long stretch: the work that it may have waited for, and what speaks for that."""

    def __init__(self, recording: Recording, host: Host, device: Device, long: Stretches, queries: Moments) -> None:
        self._recording, self._host, self._device, self._long = recording, host, device, long
        self._length, self._lane = long.end - long.start, host.lane[long.call]
        self._wall_ns = np.zeros(recording.processes, np.int64)
        np.maximum.at(self._wall_ns, recording.windows["process"], recording.windows["end"])
        self._queries = queries
        self._early_ns = np.clip(self._length // 50, CLOCK_SLACK_NS, REACTION_NS)
        """A kernel may set its flag a little before it ends."""
        drained, lasting, latest, asked_for = self._candidates()
        self._is_drained = drained >= 0
        self._is_close = self._is_drained & (long.end - at(device.end, drained, 0) <= CLOSE * self._length)
        self._is_close |= lasting >= 0
        self._is_throttled = (latest >= 0) & self._keeps_pace_with_a_busy_gpu()
        is_lasting = (lasting >= 0) & (at(device.end, lasting, 0) > at(device.end, drained, LONG_AGO) + REACTION_NS)
        self.work = np.where(is_lasting, lasting, drained)
        self.work = np.where((self.work < 0) & self._is_throttled, latest, self.work)
        self._group = self._alike()
        self._is_steady = self._follows_the_work(drained)
        is_near = self._is_drained & (long.end - at(device.end, drained, 0) <= NEAR * self._length)
        self._is_near = is_near & ~self._is_by_chance(is_near | self._is_close)
        is_suspect = self._is_close | self._is_near | self._is_steady | self._is_throttled
        is_suspect |= self._asks_twice(long.start, asked_for)
        self._activity = _by_lane(host, self._fetch_if(is_suspect, sql("activity"), [np.unique(long.process).tolist()]))
        self._is_asking = self._polls_for(asked_for)
        self.work = np.where(self._is_asking, asked_for, self.work)
        self.end = at(device.end, self.work, 0)
        self.last_active = self._last_active(self.end - self._early_ns)
        self.is_silent = 2 * (self.end - self.last_active) >= self.end - long.start
        busy = Union(device.process, device.start, device.end)
        self.busy_share = busy.share(long.process, self.last_active, self.end)
        """Of the time from the thread's last sign of work to the end of the GPU's."""
        self.busy_share_of_all = busy.share(long.process, np.zeros_like(long.start), self._wall_ns[long.process])

    def verdicts(self) -> tuple[np.ndarray, np.ndarray]:
        """Which stretches are waits, and which may be."""
        long = self._long
        has_work = (self.work >= 0) & (self.busy_share >= 0.5)  # none waits for an idle GPU
        may_sync = (long.kind == CALL) & self._host.flags["may_sync"][long.call] & self._is_drained
        has_work &= (self._length >= LONG_NS) | self._is_asking
        is_said = has_work & (self._is_asking | (self._is_close & may_sync))
        is_suspect = self._is_close & ~self._is_by_chance(self._is_close)
        is_suspect |= self._is_near | self._is_steady | self._is_throttled | may_sync
        is_suspect &= has_work & self.is_silent & ~is_said
        # Real work that only just outlasts the GPU's also ends close to it, but not at once.
        is_prompt = self._is_close & (long.end - self.end <= np.maximum(self._length // 50, 2 * REACTION_NS))
        is_repeated = is_prompt & (self._count(is_prompt) >= np.maximum(2 / 3 * self._count(), LEAST_REPEATS))
        is_loading = self._is_loading(is_suspect)
        is_wait = is_said | (is_suspect & (is_repeated | self._is_steady) & ~is_loading)
        return is_wait, is_suspect & ~is_wait & (is_repeated | ~is_loading)

    def _candidates(self) -> list[np.ndarray]:
        """Of the work that was issued before each stretch and ended in it, the last of four kinds.

        That after which its stream had nothing left; a long piece that ended just before the stretch did; any; and
        any that ended before the thread's last query.
        """
        device, long = self._device, self._long
        until = long.end + self._early_ns
        index, times = self._queries
        last_query = index.last_until(self._lane, long.end)
        has_queries = (long.kind == GAP) & (at(times, last_query, LONG_AGO) > long.start)
        asked_until = np.where(has_queries, at(times, last_query, 0), LONG_AGO)
        best = [np.full(len(long.call), NONE) for _ in range(4)]
        for stream in device.streams_of(long.process):
            last = device.by_issue.last_until(stream, long.start - 1)
            drained = np.where(device.is_last_issued(last) & (at(device.end, last, 0) <= until), last, NONE)
            lasting = device.by_end.first_from(stream, long.end - REACTION_NS)
            delay = long.end - at(device.end, lasting, 0)
            is_long = at(device.end, lasting, 0) - at(device.start, lasting, 0) >= 20 * np.maximum(
                delay, CLOCK_SLACK_NS
            )
            is_fit = is_long & (lasting <= last) & (delay >= -CLOCK_SLACK_NS) & (delay <= CLOSE * self._length)
            done = (device.last_done(stream, long.start - 1, time) for time in (long.end, asked_until))
            for kept, work in zip(best, (drained, np.where(is_fit, lasting, NONE), *done)):
                is_better = at(device.end, work, LONG_AGO) > np.maximum(at(device.end, kept, LONG_AGO), long.start)
                kept[is_better] = work[is_better]
        return best

    def _alike(self) -> np.ndarray:
        """A number for each place in the program: a gap is known by the work that is launched around it."""
        host, long = self._host, self._long
        launched = at(self._device.name, self._device.last_launched, 0).astype(np.int64)
        around = launched[np.maximum(long.call - 1, 0)] * 31 + np.where(
            host.event_id[long.call] < 0, 0, launched[long.call]
        )
        place = np.where(long.kind == GAP, around, 0) * 31 + host.name[long.call]
        return np.unique((place * 31 + long.kind) * 1_000_003 + self._lane, return_inverse=True)[1]

    def _count(self, is_counted: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self._group, is_counted)[self._group]

    def _is_by_chance(self, holds: np.ndarray) -> np.ndarray:
        return (self._count() >= LEAST_REPEATS) & (self._count(holds) <= self._count() / 3)

    def _follows_the_work(self, drained: np.ndarray) -> np.ndarray:
        """A wait that real work follows ends long after the GPU's work, but far more steadily than after its start."""
        delay = self._long.end - at(self._device.end, drained, 0)
        is_sample = self._is_drained & (delay <= 3 * self._length // 4)
        groups, group = int(self._group.max()) + 1, self._group[is_sample]

        def spread(values: np.ndarray) -> np.ndarray:
            distances = abs(values - medians(group, values, groups, 0)[group])
            return medians(group, distances, groups, 0)[self._group]

        is_usual = self._count(is_sample) >= np.maximum(3 / 4 * self._count(), LEAST_FOR_SPREAD)
        of_lengths = spread(self._length[is_sample])
        return is_sample & is_usual & (5 * spread(delay[is_sample]) < of_lengths) & (of_lengths > self._length / 20)

    def _keeps_pace_with_a_busy_gpu(self) -> np.ndarray:
        """A host that has no known wait, and yet never gets ahead of a GPU that never idles, is being held back."""
        host, device, long, processes = self._host, self._device, self._long, self._recording.processes
        wall_ns = self._wall_ns
        is_counted = (host.lane < processes) & (host.start >= 0) & (host.end <= wall_ns[host.process])
        own_ns = np.bincount(host.process[is_counted], (host.gap_ns + host.own_ns)[is_counted], processes)
        is_asked = (long.kind == GAP) & (self._lane < processes) & (own_ns >= 0.9 * wall_ns)[long.process]
        is_asked &= self._length >= 10 * LONG_NS
        if not is_asked.any():
            return is_asked
        is_own_work = device.activity != 1  # a collective may only be spinning
        busy = Union(device.process[is_own_work], device.start[is_own_work], device.end[is_own_work])
        is_busy = busy.share(np.arange(processes), np.zeros(processes, np.int64), wall_ns) >= 0.95
        return is_asked & is_busy[long.process] & (busy.share(long.process, long.start, long.end) >= 0.95)

    def _polls_for(self, work: np.ndarray) -> np.ndarray:
        """Whether the thread did nothing but ask until that work was done. An allocator asks too, inside operators."""
        (index, times), ended = self._queries, at(self._device.end, work, 0)
        since = self._last_active(ended)
        is_mostly_asking = 2 * (ended - at(times, index.first_from(self._lane, since), 0)) >= ended - self._long.start
        return self._asks_twice(since, work) & is_mostly_asking

    def _asks_twice(self, since: np.ndarray, until_work: np.ndarray) -> np.ndarray:
        index = self._queries[0]
        first, last = (
            index.first_from(self._lane, since),
            index.last_until(self._lane, at(self._device.end, until_work, 0)),
        )
        return (until_work >= 0) & (first >= 0) & (last > first)

    def _last_active(self, until: np.ndarray) -> np.ndarray:
        index, times = self._activity
        found = at(times, index.last_until(self._lane, np.minimum(until, self._long.end) - 1), LONG_AGO)
        return np.maximum(np.where(self._long.kind == GAP, found, LONG_AGO), self._long.start)

    def _is_loading(self, is_asked: np.ndarray) -> np.ndarray:
        long = self._long
        asked_ns = np.bincount(long.process, self._length * is_asked)[long.process]
        is_asked = is_asked & (asked_ns >= LEAST_SHARE * self._wall_ns[long.process])
        if not (stalls := self._fetch_if(is_asked, sql("stalls"), [["data_loading"]])):
            return is_asked
        loading = Union(stalls["process"], stalls["start_ns"], stalls["end_ns"])
        return is_asked & (long.kind == GAP) & (loading.share(long.process, long.start, long.end) >= 0.5)

    def _fetch_if(self, is_needed: np.ndarray, query: str, params: list[object]) -> dict[str, np.ndarray]:
        """Most traces have no suspect, and are spared the query."""
        return self._recording.fetch(query, params) if is_needed.any() else {}
