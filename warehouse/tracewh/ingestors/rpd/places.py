"""Where each process and stream ran its kernels. With rocprofiler-sdk, nothing else tells a copy's GPU."""

from __future__ import annotations

import functools
import sqlite3
from collections import defaultdict
from collections.abc import Collection

from tracewh.ingestors.base import hip
from tracewh.ingestors.rpd.cells import INT32, identifier, whole
from tracewh.ingestors.rpd.layout import relations

KERNELS = """
    SELECT DISTINCT api.pid, shape.stream, op.gpuId, op.queueId
    FROM rocpd_op op JOIN rocpd_string type ON type.id = op.opType_id
    LEFT JOIN {rocpd_api_ops} link ON link.op_id = op.id
    LEFT JOIN rocpd_api api ON api.id = link.api_id
    LEFT JOIN {rocpd_kernelapi} shape ON shape.api_ptr_id = link.api_id
    WHERE type.string = 'KernelExecution'"""
# The ends of a copy are nodes, which are not numbered as GPUs are. Those of CPUs come first.
COPYING_WITH_SEVERAL = """
    SELECT api.pid FROM {rocpd_copyapi} copy JOIN rocpd_api api ON api.id = copy.api_ptr_id
    JOIN {rocpd_api_ops} link ON link.api_id = api.id
    JOIN rocpd_op op ON op.id = link.op_id JOIN rocpd_string type ON type.id = op.opType_id
    WHERE type.string GLOB '*HOST_TO_DEVICE' OR type.string GLOB '*DEVICE_TO_HOST'
    GROUP BY api.pid HAVING count(DISTINCT max(copy.srcDevice, copy.dstDevice)) > 1"""


class Places:
    """Most files need none of it, so the database is asked only when it is."""

    def __init__(self, database: sqlite3.Connection, tables: Collection[str]) -> None:
        self._database, self._relations = database, relations(database, tables)

    @functools.cached_property
    def streams(self) -> dict[hip.Handle, hip.Place]:
        return hip.places(self._kernels)

    @functools.cached_property
    def _kernels(self) -> list[tuple[hip.Handle, hip.Place]]:
        return [
            ((identifier(pid), hip.address(stream)), hip.Place(whole(gpu, INT32), whole(queue)))
            for pid, stream, gpu, queue in self._database.execute(KERNELS.format_map(self._relations))
        ]

    @functools.cached_property
    def _of_file(self) -> int | None:
        return hip.sole(place.device for _, place in self._kernels)

    @functools.cached_property
    def _of_process(self) -> dict[str | None, int | None]:
        gpus: defaultdict[str | None, set[int | None]] = defaultdict(set)
        for (pid, _), place in self._kernels:
            gpus[pid].add(place.device)
        several = self._database.execute(COPYING_WITH_SEVERAL.format_map(self._relations))
        of_kernels: dict[str | None, int | None] = {
            pid: hip.sole(found) for pid, found in gpus.items() if pid is not None
        }
        return {**of_kernels, **{identifier(pid): None for (pid,) in several}}

    def gpu_of(self, pid: str | None, stream: object) -> int | None:
        """A stream is on one GPU, but every GPU has the default stream."""
        handle = hip.address(stream)
        of_stream = self.streams.get((pid, handle), hip.Place()).device if handle else None
        return self._of_process.get(pid, self._of_file) if of_stream is None else of_stream
