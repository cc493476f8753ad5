"""A step as one graph, as that really runs.

The host launches once where it had launched each kernel, and the kernels follow each other as a graph's nodes do.
Syncs stay, and the step is a graph from each to the next. So does the host's other work, which a graph cannot capture:
loading, operators on the CPU, long pauses, and what follows a sync. Launches of a graph do not overlap, and its forks
rejoin.
"""

from __future__ import annotations

import numpy as np

from tracewh.arrays import begins, medians
from tracewh.replay.device import USUAL_GAP_NS, USUAL_LATENCY_NS
from tracewh.replay.graph import Edge
from tracewh.replay.model import Model

PAUSE_NS = 1_000_000
"""A gap that is longer is taken for other work than launching."""
LEAST_PAUSE_NS = 100_000
NODE_NS = 500
"""What each further node adds to a graph's launch."""
MOSTLY = 0.9


def uses_graphs(model: Model) -> np.ndarray:
    """For each run: whether its typical step launches one."""
    windows = model.device.window[model.device.in_graph] + 1
    return model.typical.mean(np.bincount(windows, minlength=len(model.windows["end"]) + 1)[1:]) > 0


def host_shares(model: Model, is_kept: np.ndarray) -> list[np.ndarray]:
    """What stays of each host edge: as is likely, at the least, and at the most. `is_kept` is a share of each."""
    host, edges = model.host, model.host_edges
    call, kind, ns = model.subject[edges], model.kind[edges], model.strict[edges]
    is_gap = (kind == Edge.GAP) & (call >= 0)
    waits = host.flags["is_blocking"].copy()
    waits[model.subject[model.edges_of(Edge.RESUME, Edge.RESUME_IF_WAIT)]] = True
    follows_sync = is_gap & (np.roll(host.flags["is_blocking"], 1) & ~begins(host.lane))[call]
    lanes = int(host.lane.max(initial=0)) + 1
    usual_ns = medians(host.lane[call[is_gap]], ns[is_gap], lanes, 0)[host.lane[call]]
    pauses = (
        is_gap & ((ns > PAUSE_NS) | follows_sync),
        np.zeros(len(edges), bool),
        is_gap & ((ns > np.clip(10 * usual_ns, LEAST_PAUSE_NS, PAUSE_NS)) | follows_sync),
    )
    is_eager = _eager_lanes(model, lanes)[host.lane[call]] & (call >= 0)
    is_call = kind == Edge.CALL
    stays = ~is_eager | ~(is_gap | is_call) | (is_call & (waits | host.flags["is_graph"])[call])
    shares = []
    for is_pause in pauses:
        is_first = _first_launches(model, waits, call[is_pause | (is_gap & (is_kept > 0.5))])[call]
        of_node = np.minimum(NODE_NS / np.maximum(ns, 1), 1) * host.flags["is_launch"][call]
        shares.append(np.where(stays | is_pause | (is_call & is_first), 1, np.maximum(is_call * of_node, is_kept)))
    return shares


def tighten(model: Model, lag: np.ndarray) -> None:
    """Change the lags on the GPU."""
    device = model.device
    is_eager = np.append(~device.in_graph & (device.call >= 0) & ~_is_graphed(model)[device.process], False)
    for kinds, most in (((Edge.LAUNCH,), USUAL_LATENCY_NS), ((Edge.STREAM, Edge.WAIT), USUAL_GAP_NS)):
        edges = model.edges_of(*kinds)
        edges = edges[is_eager[model.subject[edges]]]
        lag[edges] = np.minimum(lag[edges], most)
    edges = model.edges_of(Edge.BETWEEN_GRAPHS)
    edges = edges[~_is_graphed(model)[model.process[model.target[edges]]]]
    lag[edges] = model.strict[edges]


def _is_graphed(model: Model) -> np.ndarray:
    """For each process: whether there is next to nothing left to capture."""
    device, processes = model.device, model.recording.processes
    is_kernel = (device.activity != 2) & (device.call >= 0) & (device.window >= 0)
    in_graphs, kernels = (
        np.bincount(device.process, flags, processes) for flags in (is_kernel & device.in_graph, is_kernel)
    )
    return in_graphs >= MOSTLY * kernels


def _eager_lanes(model: Model, lanes: int) -> np.ndarray:
    host = model.host
    return np.bincount(host.lane, host.flags["is_launch"] & ~_is_graphed(model)[host.process], lanes) > 0


def _first_launches(model: Model, waits: np.ndarray, after_pauses: np.ndarray) -> np.ndarray:
    """The calls that stand for a graph's launch: the first after the end of a step, a wait or a pause."""
    host = model.host
    breaks = begins(host.lane) | waits | (host.event_id < 0)
    breaks[after_pauses] = True
    launches = np.flatnonzero(host.flags["is_launch"])
    is_first = np.zeros(len(host), bool)
    is_first[launches[begins(np.cumsum(breaks)[launches])]] = True
    return is_first
