"""A critical path as rows: each stretch with its process, its step and the event that stands for it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tracewh.arrays import NONE, Sorted, at
from tracewh.derive.nesting import containers
from tracewh.ingestors.base.encoded import texts_at
from tracewh.replay.graph import Edge
from tracewh.replay.model import BOUNDS, HOST, Model, Path
from tracewh.replay.recording import sql

LONG_GAP_NS = 200_000
ROWS_AT_ONCE = 120_000


def as_rows(model: Model, path: Path) -> Iterator[tuple[np.ndarray, pa.Table]]:
    """In parts, with the `number` that each row's trace has in `_manifest`."""
    query = "SELECT number, pid, rank, origin_ns FROM replayed JOIN _manifest USING (trace_id) ORDER BY process"
    processes = model.recording.connection.sql(query).to_arrow_table().combine_chunks()
    ranges = _LongRanges(model)
    for low in range(0, len(path.edge), ROWS_AT_ONCE):
        part = path.part(slice(low, low + ROWS_AT_ONCE))
        yield (
            processes["number"].to_numpy()[model.windows["process"][part.window]],
            _rows(model, part, processes, ranges),
        )


def _rows(model: Model, path: Path, processes: pa.Table, ranges: _LongRanges) -> pa.Table:
    kind, subject = at(model.kind, path.edge, Edge.ORDER), at(model.subject, path.edge, NONE)
    call, work = np.where(kind < Edge.LAUNCH, subject, NONE), np.where(kind < Edge.LAUNCH, NONE, subject)
    event_id = np.maximum(at(model.host.event_id, call, NONE), at(model.device.event_id, work, NONE))
    process, step = model.windows["process"][path.window], model.windows["step"][path.window]
    gaps = np.flatnonzero(
        (kind != Edge.CALL) & (kind <= Edge.GAP_IF_WORK) & (path.bound == HOST) & (path.end - path.start >= LONG_GAP_NS)
    )
    filling = ranges.filling(process[gaps], at(model.host.thread, call[gaps], NONE), path.start[gaps], path.end[gaps])
    event_id[gaps] = np.where(filling >= 0, filling, event_id[gaps])
    return pa.table(
        {
            "pid": processes["pid"].take(process),
            "rank": processes["rank"].take(process),
            "step": pa.array(step, mask=step == NONE),
            "event_id": pa.array(event_id, mask=event_id == NONE),
            "start_ns": path.start + processes["origin_ns"].to_numpy()[process],
            "duration_ns": path.end - path.start,
            "bound": texts_at(BOUNDS, path.bound),
        }
    )


class _LongRanges:
    def __init__(self, model: Model) -> None:
        self._host, self._ranges = model.host, (ranges := model.recording.fetch(sql("long_ranges")))
        self._keys, lane = np.unique(ranges["process"].astype(np.int64) << 32 | ranges["thread"], return_inverse=True)
        self._parent, self._by_start = containers(lane, ranges["end"]), Sorted(lane, ranges["start"])

    def filling(self, process: np.ndarray, thread: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The innermost host event that covers half of each gap: on the thread that ends it, else on another."""
        found, host, keys, ranges = np.full(len(process), NONE), self._host, self._keys, self._ranges
        if not len(process) or not len(keys):
            return found
        main = at(host.thread, np.minimum(np.searchsorted(host.lane, process), len(host) - 1), 0)
        for wanted in (np.where(thread >= 0, thread, main), 0):
            lanes = np.minimum(np.searchsorted(keys, process.astype(np.int64) << 32 | wanted), len(keys) - 1)
            is_open = (keys[lanes] >> 32 == process) & (found < 0)
            around = np.where(is_open, self._by_start.last_until(lanes, (start + end) // 2), NONE)
            while (around >= 0).any():
                covered = np.minimum(ranges["end"][around], end) - np.maximum(ranges["start"][around], start)
                fits = (around >= 0) & (2 * covered >= end - start)
                found[fits] = ranges["event_id"][around[fits]]
                around = at(self._parent, np.where(fits, NONE, around), NONE)
        return found
