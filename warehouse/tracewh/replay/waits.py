"""Streams that wait for each other, as recorded or as inferred."""

from __future__ import annotations

import numpy as np

from tracewh.arrays import NONE, Sorted, at
from tracewh.replay.default_stream import EXPLAINS_NS, LATE_NS, link_default_stream
from tracewh.replay.device import LONG_AGO, Device
from tracewh.replay.graph import Edge, Graph
from tracewh.replay.host import Host
from tracewh.replay.recorded_waits import RecordedWaits
from tracewh.replay.recording import UNKNOWN_STREAM, Recording


def link_stream_waits(recording: Recording, graph: Graph, host: Host, device: Device, recorded: RecordedWaits) -> None:
    waits = {name: values[~recording.waits["is_host"]] for name, values in recording.waits.items()}
    is_said = (waits["stream"] != UNKNOWN_STREAM) & (waits["awaited_stream"] != UNKNOWN_STREAM)
    _link_recorded(device, recorded)
    # Where most waits name their event, the others are on events that nothing had recorded.
    said, every = (np.bincount(waits["process"], weights, recording.processes) for weights in (is_said, None))
    is_open = ~is_said & (said <= every / 2)[waits["process"]]
    # A thread makes its own streams wait. A process's number is that of its main lane.
    caller, lane = host.lane_of(waits["process"], waits["thread"]), at(host.lane, device.call, NONE)
    caller, times = np.where(caller >= 0, caller, waits["process"])[is_open], waits["start"][is_open]
    order, lane = np.lexsort((times, caller)), np.where(lane >= 0, lane, device.process)
    called = at(times[order], Sorted(caller[order], times[order]).last_until(lane, device.issued), LONG_AGO)
    may_wait = called > at(device.issued, device.before, LONG_AGO)
    link_default_stream(graph, device, may_wait, every > 0)
    _link_inferred(graph, device, lane, may_wait, called)


def _link_recorded(device: Device, recorded: RecordedWaits) -> None:
    waits = recorded.of_streams
    waiting = device.by_issue.first_from(device.stream_named(waits["process"], waits["stream"]), waits["start"])
    row, source = recorded.covered(waits["process"], waits["awaited_stream"], waits["recorded_at"])
    device.link_waits(waiting[row][waiting[row] >= 0], source[waiting[row] >= 0])


def _link_inferred(graph: Graph, device: Device, lane: np.ndarray, may_wait: np.ndarray, called: np.ndarray) -> None:
    """Work may wait for any stream if a wait was `called` since its stream's last launch. It did if it began late."""
    is_late = device.start - device.ready > np.where(may_wait | device.in_graph, LATE_NS, EXPLAINS_NS // 2)
    work = np.flatnonzero(may_wait | is_late)
    issued_by, start = np.where(may_wait, called, device.issued)[work], device.start[work]
    explains_ns = np.where(may_wait[work], np.maximum((start - device.ready[work]) // 10, EXPLAINS_NS), EXPLAINS_NS)
    best, best_end = np.full(len(work), NONE), np.maximum(device.ready[work], start - explains_ns) - device.gap[work]
    crowded_by = np.full(len(work), NONE)
    for stream in device.streams_of(device.process[work]):
        source = np.where(stream == device.stream[work], NONE, device.last_done(stream, issued_by, start))
        # A kernel that needs much of the GPU starts as the last blocks of another's leave it, just before that ends.
        crowding = device.by_end.first_from(stream, start + 1)
        is_crowding = (stream != device.stream[work]) & (at(device.end, crowding, -LONG_AGO) < start + EXPLAINS_NS)
        is_crowding &= at(device.start, crowding, -LONG_AGO) < start - EXPLAINS_NS
        crowded_by = np.where(is_crowding & (start - device.ready[work] > EXPLAINS_NS), crowding, crowded_by)
        is_better = is_late[work] & (at(device.end, source, LONG_AGO) > best_end)
        best, best_end = np.where(is_better, source, best), np.where(is_better, at(device.end, source, 0), best_end)
        graph.link(
            Edge.POSSIBLE_WAIT,
            at(device.ends, np.where(may_wait[work], source, NONE), NONE),
            device.starts[work],
            0,
            work,
        )
    best = np.where(best >= 0, best, crowded_by)
    # Nothing can depend on what was issued later, or without a wait on what another thread issued.
    is_crowded = (best >= 0) & ~may_wait[work] & (at(lane, best, NONE) != lane[work])
    is_crowded |= at(device.issued, best, LONG_AGO) > device.issued[work]
    awaited = at(device.ends, np.where(is_crowded, NONE, best), NONE)
    graph.link(Edge.WAIT, awaited, device.starts[work], start - at(device.end, best, 0), work)
    work, best = work[is_crowded], best[is_crowded]
    graph.link(Edge.CROWDED, device.follows[work], device.starts[work], device.start[work] - device.since[work], best)
