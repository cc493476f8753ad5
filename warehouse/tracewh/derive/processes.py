"""Which processes and devices took part in a trace."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from tracewh.derive.timeline import KIND, NO_TIME, NONE, Timeline, is_kind
from tracewh.ingestors.base.api import TraceInfo
from tracewh.ingestors.base.facts import GPU_WORK_KINDS

WORK_KINDS = ("operator", "annotation", "python", "runtime_call", *GPU_WORK_KINDS)
Record = dict[str, Any]


@dataclass
class Process:
    pid: str | None
    rank: int | None
    host: str | None
    name: str | None
    start_ns: int | None = None
    end_ns: int | None = None
    gpu_events: int = 0
    did_work: bool = False


def find_processes(timeline: Timeline, described: list[Record], info: TraceInfo) -> list[Process]:
    """By process code. Tracks such as Kineto's "Spans" are among them, but did no work."""
    facts: dict[str | None, Record] = {}
    for record in described:
        facts.setdefault(record.get("pid"), {}).update({k: v for k, v in record.items() if v is not None})
    pids = [*timeline.pids.values(), None]
    processes = []
    for code, rank in timeline.processes:
        pid, known = pids[code], facts.get(pids[code], {})
        own_rank = known.get("rank", info.rank) if rank == NONE else rank
        processes.append(Process(pid, own_rank, known.get("host", info.host), known.get("name")))
    _measure(timeline, processes)
    _tell_apart(timeline, processes)
    return processes


def _tell_apart(timeline: Timeline, processes: list[Process]) -> None:
    """A pid must name one process of its trace. But each container counts from 1, and GPU events have none at all."""
    keyed = list(zip(timeline.processes, processes))
    sharing = Counter(pid for (pid, rank), process in keyed if rank != NONE or process.did_work)
    for (pid, rank), process in keyed:
        if sharing[pid] > 1 and rank != NONE:
            process.pid = f"{'unknown' if process.pid is None else process.pid} (rank {rank})"


def _measure(timeline: Timeline, processes: list[Process]) -> None:
    columns = timeline.columns
    kinds = WORK_KINDS if timeline.count(*WORK_KINDS) else ("other",)
    first, last = np.full(len(processes), -NO_TIME), np.full(len(processes), NO_TIME)
    events, gpu_events = np.zeros(len(processes), np.int64), np.zeros(len(processes), np.int64)
    for block in columns.blocks():
        kind, process, start = (columns[name][block] for name in ("kind", "process", "start"))
        work = is_kind(kind, *kinds) | (columns["step"][block] >= 0) & (kind == KIND["other"])
        events += np.bincount(process[work], minlength=len(processes))
        gpu_events += np.bincount(process[is_kind(kind, *GPU_WORK_KINDS)], minlength=len(processes))
        timed = work & timeline.is_believed(block)
        np.minimum.at(first, process[timed], start[timed])
        np.maximum.at(last, process[timed], (start + columns["duration"][block])[timed])
    for code, owner in enumerate(processes):
        owner.did_work, owner.gpu_events = bool(events[code]), int(gpu_events[code])
        if last[code] != NO_TIME:
            owner.start_ns, owner.end_ns = int(first[code]), int(last[code])


def complete_devices(described: list[Record], used: set[int]) -> tuple[list[Record], int]:
    """One record per device, and how many took their description from the others.

    ROCm numbers the devices of its events and of its list differently. If all listed are alike, that
    makes no difference.
    """
    devices = {record.get("device"): record for record in described}
    unlisted = sorted(used - set(devices))
    kinds = {(r.get("name"), r.get("arch"), r.get("sm_count")) for r in devices.values()}
    model = described[0] if len(kinds) == 1 else {}
    return [*devices.values(), *({**model, "device": device} for device in unlisted)], len(unlisted) if model else 0


def used_devices(timeline: Timeline) -> set[int]:
    columns = timeline.columns
    on_gpu = (columns["device"][b][is_kind(columns["kind"][b], *GPU_WORK_KINDS)] for b in columns.blocks())
    return {device for devices in on_gpu for device in np.unique(devices).tolist()} - {NONE}
