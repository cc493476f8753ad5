"""Give ROCm's copies to the host back to the GPU that made them.

With rocprofiler-sdk, Kineto files a copy under the agent that it goes to. For these that is a CPU, whose
number then reads as a GPU's. Which GPU it was shows only in the whole trace, so they are held back until its end.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tracewh.ingestors.base.api import Item, Note, Rows
from tracewh.ingestors.base.facts import GPU_WORK_KINDS
from tracewh.ingestors.chrome.kinds import is_kind, matching

# CUDA names the host's side Pageable or Pinned.
TO_HOST = r"^Memcpy (?:DtoH \(Device|HtoH \(Host) -> Host\)$"
NONE = -1


class HostCopies:
    def __init__(self) -> None:
        self._held: list[pa.Table] = []
        self._gpus: defaultdict[int, set[int]] = defaultdict(set)
        """Those that did other work, by rank."""

    def without_them(self, batch: pa.Table) -> pa.Table:
        if "device" not in batch.column_names:
            return batch
        kinds = batch["kind"].chunk(0).indices.to_numpy()
        held = is_kind(kinds, "transfer") & matching(batch["name"].chunk(0), TO_HOST)
        others = is_kind(kinds, *GPU_WORK_KINDS) & ~held
        ranks, devices = (_numbers(batch, name)[others] for name in ("rank", "device"))
        for rank, device in set(zip(ranks.tolist(), devices.tolist())):
            self._gpus[rank].add(device)
        if not held.any():
            return batch
        self._held.append(_with_own_texts(batch.filter(held)))
        return batch.filter(~held)

    def finish(self, header: Mapping[str, Any]) -> Iterator[Item]:
        for copies in self._held:
            filed, ranks = _numbers(copies, "device"), _numbers(copies, "rank")
            devices = np.array([_device(d, self._gpus[rank] - {NONE}, header) for d, rank in zip(filed, ranks)])
            moved = devices != filed
            # Streams are numbered for each agent, so the CPU's number means nothing on the GPU.
            streams = np.where(moved, NONE, _numbers(copies, "stream"))
            yield Rows("timeline", _with_numbers(copies, device=devices, stream=streams))
            message = "ROCm filed a copy to the host under the CPU; it is counted on the only GPU in use"
            yield Note("info", "copy_device_inferred", message, int((moved & (devices != NONE)).sum()))
            message = "ROCm filed a copy to the host under the CPU, and several GPUs are in use, so its GPU is unknown"
            yield Note("warning", "copy_device_unknown", message, int((moved & (devices == NONE)).sum()))


def _device(filed: int, gpus: set[int], header: Mapping[str, Any]) -> int:
    """The older tracer is right. Where the header names neither, a device without other work gives the fault away."""
    if "roctracer_version" in header or not gpus or (filed in gpus and "rocprofiler-sdk_version" not in header):
        return filed
    return min(gpus) if len(gpus) == 1 else NONE


def _numbers(batch: pa.Table, name: str) -> np.ndarray:
    return batch[name].fill_null(NONE).to_numpy() if name in batch.column_names else np.full(len(batch), NONE)


def _with_numbers(batch: pa.Table, **columns: np.ndarray) -> pa.Table:
    replaced = {name: pa.array(values, mask=values == NONE) for name, values in columns.items()}
    return pa.table(dict(zip(batch.column_names, batch.columns)) | replaced)


def _with_own_texts(batch: pa.Table) -> pa.Table:
    """A few rows must not keep the dictionaries of their whole piece in memory."""
    columns = [c.cast(pa.string()) if pa.types.is_dictionary(c.type) else c for c in batch.columns]
    return pa.table(columns, batch.column_names)
