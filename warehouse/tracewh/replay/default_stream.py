"""The legacy default stream, which orders without any call.

Its work waits for all earlier work of each stream that was not created as non-blocking, and theirs for its. Few traces
say how a stream was created, so that is told from whether the stream ever broke this order, and ever waited for it.
"""

from __future__ import annotations

import numpy as np

from tracewh.arrays import NONE, at, begins
from tracewh.replay.device import Device
from tracewh.replay.graph import Edge, Graph

USUAL_IDS = (0, 7)
"""Of the default stream, in ROCm's and CUPTI's traces. On a process's further GPUs it only has the lowest id."""
OVERLAP_NS, LATE_NS = 2000, 3000
EXPLAINS_NS = 50_000
"""Work that ends at most this long before a late start explains it."""


def link_default_stream(graph: Graph, device: Device, may_wait: np.ndarray, calls_waits: np.ndarray) -> None:
    """`may_wait` is the work before which a wait was called; `calls_waits` the processes that call any."""
    streams = len(device.stream_process)
    is_lowest = begins(device.stream_process, device.stream_device)
    default = np.flatnonzero(is_lowest)[np.cumsum(is_lowest) - 1]
    work = np.flatnonzero(((default != np.arange(streams)) & (device.stream_ids[default] >= 0))[device.stream])
    work = work[device.call[work] >= 0]
    stream = device.stream[work]
    earlier = device.by_issue.last_until(default[stream], device.issued[work] - 1)
    later = device.by_issue.first_from(default[stream], device.issued[work] + 1)
    # Of several in a row, the first waits for the default stream, and that for the last.
    is_first, is_last = begins(stream, earlier), begins(stream[::-1], later[::-1])[::-1]
    source, target = np.append(earlier[is_first], work[is_last]), np.append(work[is_first], later[is_last])
    stream = np.append(stream[is_first], stream[is_last])
    is_whole = (at(device.call, source, NONE) >= 0) & (at(device.call, target, NONE) >= 0)
    source, target, stream = source[is_whole], target[is_whole], stream[is_whole]
    delay = device.start[target] - device.end[source]
    has_waited = (delay < EXPLAINS_NS) & (device.end[source] - device.ready[target] > LATE_NS) & ~may_wait[target]
    keeps_order = np.bincount(stream, delay < -OVERLAP_NS, streams) == 0
    is_blocking = keeps_order & (np.bincount(stream, has_waited, streams) > 0)
    # A program that orders its streams by events, as PyTorch does, has made them non-blocking.
    may_block = keeps_order & np.isin(device.stream_ids[default], USUAL_IDS) & ~calls_waits[device.stream_process]
    device.link_waits(target[is_blocking[stream]], source[is_blocking[stream]])
    possible = np.where((may_block & ~is_blocking)[stream], device.ends[source], NONE)
    graph.link(Edge.POSSIBLE_WAIT, possible, device.starts[target], device.gap[target], target)
