"""Ranges that are complete only when all have been read: those that never closed, and NCCL's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from tracewh.ingestors.base import nccl
from tracewh.ingestors.base.api import Item, Note, Rows
from tracewh.ingestors.nsys_export import cuda, nvtx
from tracewh.ingestors.nsys_export.database import Export, process_of
from tracewh.ingestors.nsys_export.payloads import Payloads

PAYLOADS = [nvtx.JSON_PAYLOAD, nvtx.BINARY_PAYLOAD]
NO_PAYLOADS = "NCCL's ranges have no payloads, so the sizes and groups of the collectives are unknown"
BLOBS_SETTING = "EXPORT_PARAM_INCLUDE_BLOBS"
BLOBS_ADVICE = "this export leaves payloads out, so ingest the .nsys-rep file or export it with --include-blobs=true"
NO_SIZE = "a collective's size is unknown, as when its communicator was made before the capture began"


class LateRanges:
    def __init__(self, export: Export) -> None:
        self._export = export
        self._unclosed: list[pa.Table] = []
        self._of_nccl: list[pa.Table] = []

    def hold_back(self, ranges: pa.Table) -> pa.Table:
        """Gives the others."""
        unclosed, ranges = ranges[nvtx.UNCLOSED], ranges.drop_columns(nvtx.UNCLOSED)
        of_nccl = pc.and_not(nccl.are_calls(ranges["name"]), unclosed)
        if pc.any(of_nccl).as_py():
            self._of_nccl.append(ranges.filter(of_nccl))
        ranges = ranges.drop_columns(PAYLOADS)
        if pc.any(unclosed).as_py():
            self._unclosed.append(ranges.filter(unclosed))
        return ranges.filter(pc.invert(pc.or_(unclosed, of_nccl)))

    def items(self, last_ns: int) -> Iterator[Item]:
        for ranges in self._unclosed:
            yield from nvtx.closed_at(last_ns, ranges)
        if self._of_nccl:
            yield from self._collectives(pa.concat_tables(self._of_nccl, promote_options="default"))

    def _collectives(self, ranges: pa.Table) -> Iterator[Item]:
        payloads = Payloads(self._export)
        details = list(map(payloads.fields, *(ranges[name].to_pylist() for name in PAYLOADS)))
        described = nccl.described(ranges.drop_columns(PAYLOADS), details, self._on_one_gpu() if any(details) else ())
        yield from (Rows("timeline", pa.table(batch)) for batch in described.to_batches())
        message = NO_SIZE if any(details) else self._without_payloads()
        yield Note("info", "collective_size_unknown", message, nccl.count_without_size(described))

    def _without_payloads(self) -> str:
        """Another export helps only if this one was told to leave them out. Older versions of nsys never do."""
        is_left_out = self._export.settings("META_DATA_EXPORT", [BLOBS_SETTING]).get(BLOBS_SETTING) == "false"
        return f"{NO_PAYLOADS}; {BLOBS_ADVICE}" if is_left_out else NO_PAYLOADS

    def _on_one_gpu(self) -> set[str]:
        if not {"globalPid", "deviceId"} <= self._export.columns(cuda.KERNELS).keys():
            return set()
        used = self._export.records(cuda.KERNELS, "GROUP BY 1, 2", globalPid=pa.int64(), deviceId=pa.int64())
        gpus = Counter(process_of(owner or 0) for owner, _ in used)
        return {str(pid) for pid, count in gpus.items() if count == 1}
