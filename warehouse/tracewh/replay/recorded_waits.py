"""What an event or a sync on a stream covers, where the trace says which stream waits for which.

An event captures all that was submitted to its stream, and that includes the waits. So it covers the stream's last
work, and whatever the waits since that work cover in turn, also on a stream that never runs anything.
"""

from __future__ import annotations

import numpy as np

from tracewh.arrays import Sorted, at, begins, largest_of, running_max
from tracewh.replay.device import LONG_AGO, Device
from tracewh.replay.recording import UNKNOWN_STREAM, Columns

MOST_HOPS = 32


class RecordedWaits:
    def __init__(self, waits: Columns, device: Device) -> None:
        is_said = ~waits["is_host"] & (waits["stream"] != UNKNOWN_STREAM) & (waits["awaited_stream"] != UNKNOWN_STREAM)
        self.of_streams = {name: values[is_said] for name, values in waits.items()}
        self._device = device
        # Streams are known by a key here, as some have no work and so no number.
        said = self.of_streams
        waiting, awaited = (_keys(said["process"], said[name]) for name in ("stream", "awaited_stream"))
        order = np.lexsort((said["start"], awaited, waiting))
        is_first = begins(waiting[order], awaited[order])
        pair = np.cumsum(is_first) - 1
        self._waiting, self._awaited = waiting[order][is_first], awaited[order][is_first]
        """Each pair of streams of which one ever waits for the other."""
        self._called, self._recorded = said["start"][order], running_max(pair, said["recorded_at"][order])
        self._by_pair = Sorted(pair, self._called)

    def covered(self, process: np.ndarray, stream_id: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For events that were recorded on these streams at these times: pairs of a row, and work that it covers."""
        row, key = np.arange(len(process)), _keys(process, stream_id)
        rows, works = [row[:0]], [row[:0]]
        for _ in range(MOST_HOPS):
            if not len(row):
                break
            work = self._device.by_issue.last_until(self._device.stream_named(key >> 32, _ids(key)), time)
            rows.append(row[work >= 0])
            works.append(work[work >= 0])
            row, key, time = self._pending(row, key, at(self._device.issued, work, LONG_AGO), time)
        return np.concatenate(rows), np.concatenate(works)

    def _pending(
        self, row: np.ndarray, key: np.ndarray, since: np.ndarray, until: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The events for which these streams were told to wait between two times: the last on each other stream."""
        first, stop = (np.searchsorted(self._waiting, key, side) for side in ("left", "right"))
        parts = [(row[:0], key[:0], until[:0])]
        for nth in range(int((stop - first).max(initial=0))):
            own = np.flatnonzero(first + nth < stop)
            wait = self._by_pair.last_until(first[own] + nth, until[own])
            is_pending = at(self._called, wait, LONG_AGO) > since[own]
            own, wait = own[is_pending], wait[is_pending]
            parts.append((row[own], self._awaited[first[own] + nth], np.minimum(self._recorded[wait], until[own] - 1)))
        row, key, time = (np.concatenate(side) for side in zip(*parts))
        latest = largest_of(row * (len(self._awaited) + 1) + np.unique(key, return_inverse=True)[1], time)
        return row[latest], key[latest], time[latest]


def _keys(process: np.ndarray, stream_id: np.ndarray) -> np.ndarray:
    return process.astype(np.int64) << 32 | stream_id.astype(np.int64) & 0xFFFFFFFF


def _ids(keys: np.ndarray) -> np.ndarray:
    return keys & 0xFFFFFFFF
