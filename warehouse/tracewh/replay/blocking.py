"""Calls that are known to return only when the GPU has got far enough.

They are syncs, some copies, frees, and launches into a full queue. Each takes its wait out of the call's own time.
"""

from __future__ import annotations

import numpy as np

from tracewh.arrays import NONE, Sorted, at, largest_of, medians
from tracewh.replay.device import CLOCK_SLACK_NS, LONG_AGO, LONGEST_USUAL_NS, Device
from tracewh.replay.forks import Forks
from tracewh.replay.graph import Edge, Graph
from tracewh.replay.host import Host
from tracewh.replay.recorded_waits import RecordedWaits
from tracewh.replay.recording import UNKNOWN_STREAM, Recording

BARE_CALL_NS = 5000
"""What a call takes that has nothing to wait for."""
QUEUE_LAUNCHES = 1024
ROUNDING_NS = 1000
LEAST_FULL_QUEUE = 250


def link_calls(
    recording: Recording, graph: Graph, host: Host, device: Device, waits: RecordedWaits, forks: Forks
) -> None:
    _link_syncs(recording, graph, host, device, waits, forks)
    _link_held_copies(graph, host, device)
    _link_frees(graph, host, device)
    _link_backpressure(recording, graph, host, device)


def _link_syncs(
    recording: Recording, graph: Graph, host: Host, device: Device, waits: RecordedWaits, forks: Forks
) -> None:
    is_sync, own_ns = host.flags["is_blocking"].copy(), host.own_ns
    is_sync[device.call[device.is_held]] = False
    call, work = _awaited(recording, graph, host, device, waits, np.flatnonzero(is_sync))
    call, work = forks.rejoined(call, work, host.end[call])
    last = largest_of(call, device.end[work])
    waited = last[device.end[work[last]] > host.start[call[last]]]
    process, delay = host.process[call[waited]], host.end[call[waited]] - device.end[work[waited]]
    is_usual = delay < 4 * LONGEST_USUAL_NS
    usual = medians(process[is_usual], delay[is_usual], recording.processes, BARE_CALL_NS)
    graph.link(Edge.BLOCKING, device.ends[work], host.ends[call], usual[host.process[call]], call)
    # A long sync that waited for nothing known is left unexplained.
    is_short = is_sync & ~host.flags["is_copy"] & (own_ns > 4 * LONGEST_USUAL_NS)
    is_short[call[waited]] = True
    own_ns[is_short] = np.minimum(own_ns[is_short], BARE_CALL_NS)


def _awaited(
    recording: Recording, graph: Graph, host: Host, device: Device, waits: RecordedWaits, syncs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a sync and the work that it waits for: as recorded, else as the times suggest.

    What it may also wait for is linked here: another GPU's work, and any stream's if nothing tells which it is for.
    """
    is_said = recording.waits["is_host"] & (recording.waits["awaited_stream"] != UNKNOWN_STREAM)
    given = {name: values[is_said] for name, values in recording.waits.items()}
    said = host.call_of(given["process"], given["event_id"])
    row, work = waits.covered(given["process"], given["awaited_stream"], given["recorded_at"])
    work = np.minimum(work, device.by_end.last_until(device.stream[work], at(host.end, said[row], 0) + CLOCK_SLACK_NS))
    pairs = [(said[row], work)]
    explained = np.full(len(host) + 1, LONG_AGO)
    np.maximum.at(explained, said[row], at(device.end, work, LONG_AGO))
    start, end, is_known = host.start[syncs], host.end[syncs] + CLOCK_SLACK_NS, np.isin(syncs, said[row])
    latest, own, done = np.full(len(syncs), NONE), device.last_launched[syncs], []
    for streams in device.streams_of(host.process[syncs]):
        work = device.last_done(streams, start, end)
        done.append(work)
        latest = np.where(at(device.end, work, LONG_AGO) > at(device.end, latest, LONG_AGO), work, latest)
    # Even a sync whose stream is known may have waited for another, through a wait that is not.
    is_open = ~is_known | (end - np.maximum(explained[syncs], start) > LONGEST_USUAL_NS)
    pairs.append((syncs, np.where(is_open & (at(device.end, latest, LONG_AGO) > start), latest, NONE)))
    is_for_all, gpu = host.flags["waits_for_all"][syncs], device.stream_device[device.stream]
    has_waited = at(device.end, latest, LONG_AGO) > start
    current = np.where(has_waited, latest, own)
    for work in done:
        is_sure = is_for_all & ((current < 0) | (at(gpu, work, 0) == at(gpu, current, 0)))
        pairs.append((syncs, np.where(is_sure, work, NONE)))
        is_possible = np.where(is_for_all, ~is_sure, ~is_known & ~has_waited & (work != own))
        graph.link(
            Edge.POSSIBLE_WAIT, at(device.ends, np.where(is_possible, work, NONE), NONE), host.ends[syncs], 0, work
        )
    pairs.append((syncs, np.where(~is_known & ~is_for_all & (at(device.end, own, 0) <= end), own, NONE)))
    call, work = (np.concatenate(side) for side in zip(*pairs))
    return call[(call >= 0) & (work >= 0)], work[(call >= 0) & (work >= 0)]


def _link_held_copies(graph: Graph, host: Host, device: Device) -> None:
    """A copy from pageable memory may return once its last piece is staged, which for a small one is as it begins."""
    work = np.flatnonzero(device.is_held)
    call = device.call[work]
    is_near_end = device.end[work] - host.end[call] <= host.end[call] - device.start[work]
    source = np.where(is_near_end, device.ends[work], device.starts[work])
    lag = host.end[call] - np.where(is_near_end, device.end[work], device.start[work])
    graph.link(Edge.BLOCKING, source, host.ends[call], lag, call)
    host.own_ns[call] = BARE_CALL_NS


def _link_frees(graph: Graph, host: Host, device: Device) -> None:
    """A free waits for all earlier work, and then does its own. One that left work running was not of that kind."""
    calls = np.flatnonzero(host.flags["is_free"] & (host.own_ns >= BARE_CALL_NS))
    start, end = host.start[calls], host.end[calls]
    issued = [device.by_issue.last_until(streams, start) for streams in device.streams_of(host.process[calls])]
    drained_at = np.max([start, *(at(device.end, work, LONG_AGO) for work in issued)], axis=0)
    has_waited, own_ns = drained_at <= end + CLOCK_SLACK_NS, np.maximum(end - drained_at, 0)
    for work in issued:
        graph.link(
            Edge.RESUME, np.where(has_waited, at(device.ends, work, NONE), NONE), host.ends[calls], own_ns, calls
        )
    host.own_ns[calls[has_waited]] = own_ns[has_waited]


def _link_backpressure(recording: Recording, graph: Graph, host: Host, device: Device) -> None:
    """The queue holds each launch until its work is done, also those from before the capture."""
    launching, earlier = np.flatnonzero(device.last_work >= 0), device.from_before_the_capture()
    call, work = np.append(np.full(len(earlier), NONE), launching), np.append(earlier, device.last_work[launching])
    order = np.lexsort((at(host.start, call, LONG_AGO), device.process[work]))
    call, work, process, place = call[order], work[order], device.process[work[order]], np.arange(len(call))
    start, end, own_ns = (at(values, call, 0) for values in (host.start, host.end, host.own_ns))
    done = work[np.lexsort((device.end[work], process))]
    by_end, first = Sorted(process, device.end[done]), np.searchsorted(process, process)
    finished = by_end.last_until(process, start)
    depth = np.where(call >= 0, place - np.where(finished >= 0, finished + 1, first), 0)
    peak = np.zeros(recording.processes, np.int64)
    np.maximum.at(peak, process, depth)
    freed = at(done, by_end.last_until(process, end + ROUNDING_NS), NONE)
    is_full = depth >= np.clip(0.9 * peak[process], LEAST_FULL_QUEUE, 0.9 * QUEUE_LAUNCHES)
    # Where the queue is mostly full, most launches wait, so only the others show what a launch takes.
    is_sample = ~is_full & (call >= 0)
    usual = medians(process[is_sample], own_ns[is_sample], recording.processes, BARE_CALL_NS)[process]
    usual = np.minimum(usual, 4 * BARE_CALL_NS)
    was_held = is_full & (own_ns > 2 * usual) & (at(device.end, freed, LONG_AGO) > start)
    was_held &= end - at(device.end, freed, 0) <= np.maximum(own_ns // 2, LONGEST_USUAL_NS)
    host.own_ns[call[was_held]] = usual[was_held]
    ahead = place - np.maximum(peak[process] + 1, QUEUE_LAUNCHES)
    source = np.where(was_held, freed, at(done, np.where(ahead >= first, ahead, NONE), NONE))
    lag = np.where(was_held, end - at(device.end, source, 0), 0)
    graph.link(Edge.BACKPRESSURE, at(device.ends, source, NONE), at(host.ends, call, NONE), lag, call)
