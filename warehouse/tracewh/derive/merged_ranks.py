"""Keep the GPUs of ranks that were merged into one file without their processes apart. Each counts its own from 0."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tracewh.derive.timeline import NONE, Timeline, is_kind
from tracewh.ingestors.base.api import Note

RENUMBERED = "several ranks give their GPU the same number; each is taken to have its own, and was given a free number"


def separate_devices(timeline: Timeline) -> Iterator[Note]:
    """The lowest rank keeps the number. If any is changed, the column given_device is added, which holds the old."""
    columns = timeline.columns
    ranks = np.array([rank if pid == NONE else NONE for pid, rank in timeline.processes], np.int64)
    if len(set(ranks.tolist()) - {NONE}) < 2 or not (numbers := _new_numbers(timeline, ranks)):
        return
    columns.add("given_device", np.int32, NONE)
    timeline.has_new_devices = True
    for block in columns.blocks():
        rank, given = ranks[columns["process"][block]], columns["device"][block].copy()
        for (own_rank, old), new in numbers.items():
            rows = np.flatnonzero((rank == own_rank) & (given == old)) + block.start
            columns["device"][rows], columns["given_device"][rows] = new, old
    yield Note("info", "devices_renumbered", RENUMBERED, len(numbers))


def _new_numbers(timeline: Timeline, ranks: np.ndarray) -> dict[tuple[int, int], int]:
    """For each rank and device whose number a lower rank computes on too."""
    columns, highest = timeline.columns, NONE
    users: defaultdict[int, set[int]] = defaultdict(set)
    for block in columns.blocks():
        rank, device = ranks[columns["process"][block]], columns["device"][block]
        highest = max(highest, int(device.max(initial=NONE)))
        computes = is_kind(columns["kind"][block], "kernel", "graph") & (rank != NONE) & (device != NONE)
        for pair in np.unique(rank[computes] << 32 | device[computes]).tolist():
            users[pair & 0xFFFFFFFF].add(pair >> 32)
    later = sorted((rank, device) for device, own in users.items() for rank in sorted(own)[1:])
    return {pair: number for number, pair in enumerate(later, highest + 1)}
