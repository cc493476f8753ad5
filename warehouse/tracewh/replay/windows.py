"""The points at which steps end."""

from __future__ import annotations

import numpy as np

from tracewh.arrays import NONE, Sorted, at, begins, largest_of, previous
from tracewh.replay.device import LONG_AGO, Device
from tracewh.replay.graph import Edge, Graph
from tracewh.replay.host import Host
from tracewh.replay.recording import Columns

GRAPH_GAP_NS = 4000
"""From one graph's last kernel to the first of the next, if that is queued. Real traces show 2 to 10 µs."""
Intervals = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Of processes, starts and ends."""


def link_windows(
    windows: Columns, graph: Graph, origins: np.ndarray, host: Host, device: Device
) -> tuple[np.ndarray, list[Intervals]]:
    """A window ends with its last work, on host or GPU. No work starts before the first does.

    Also returns the capture's edges: in a process without steps, the time before and after all its GPU work.
    """
    process, is_step = windows["process"], windows["is_step"]
    ends = graph.add_points(process, windows["end"])
    first_ns, last_ns = np.full(len(origins), -LONG_AGO), np.zeros(len(origins), np.int64)
    np.minimum.at(first_ns, device.process, device.start)
    np.maximum.at(last_ns, device.process, device.end)
    has_work = ~is_step & np.isin(process, device.process)
    host_end = np.where(is_step, windows["host_end"], windows["end"])
    point, since = host.latest_point(process, host_end)
    # Without steps, what follows the last call and the last work takes as long after whichever ends later.
    tail_ns = np.where(is_step, 0, windows["end"] - np.maximum(since, last_ns[process]))
    last = largest_of(device.stream * np.int64(len(ends) + 1) + device.window + 1, device.end)
    for kind, is_chosen in ((Edge.ORDER, is_step), (Edge.GAP, ~is_step)):
        window = np.where(at(is_chosen, device.window[last], False), device.window[last], NONE)
        graph.link(kind, device.ends[last], at(ends, window, NONE), at(tail_ns, window, 0))
    graph.link(Edge.ORDER, np.where(begins(process), origins[process], at(ends, previous(process), NONE)), ends)
    has_calls = np.isin(process, host.process)
    own_ns = np.where(is_step, np.where(has_calls, 0, host_end - since), tail_ns)
    graph.link(Edge.GAP, np.where(has_calls | ~np.isin(process, device.process), point, NONE), ends, own_ns)
    streams = np.arange(len(device.stream_process))
    first = Sorted(device.stream, device.start).first_from(streams, np.zeros_like(streams))
    graph.link(Edge.ORDER, origins[device.stream_process], at(device.starts, first, NONE))
    whole = process[has_work]
    return ends, [(whole, np.zeros_like(whole), first_ns[whole]), (whole, last_ns[whole], windows["end"][has_work])]


def link_graph_order(windows: Columns, graph: Graph, origins: np.ndarray, host: Host, device: Device) -> None:
    """For a step as one graph: none of its kernels begins before all of the last step's have ended."""
    processes = len(origins)
    is_captured = (device.activity != 2) & (at(host.lane, device.call, processes) < processes) & (device.window >= 0)
    work = np.flatnonzero(is_captured)
    stream, window = device.stream[work], device.window[work]
    first, last = work[begins(stream, window)], work[np.roll(begins(stream, window), -1)]
    joins, earlier = graph.add_points(windows["process"], windows["end"]), previous(windows["process"])
    graph.link(Edge.BETWEEN_GRAPHS, device.ends[last], joins[device.window[last]], 0, last)
    graph.link(Edge.BETWEEN_GRAPHS, at(joins, earlier, NONE), joins)
    graph.link(
        Edge.BETWEEN_GRAPHS, at(joins, earlier[device.window[first]], NONE), device.starts[first], GRAPH_GAP_NS, first
    )
    # A join that nothing leads to would keep its recorded time.
    graph.link(Edge.BETWEEN_GRAPHS, np.where(earlier < 0, origins[windows["process"]], NONE), joins)
