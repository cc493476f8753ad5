"""The rows of rocpd_op, with the shapes and sizes that their launches recorded."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracewh.ingestors.base.api import Item, Note, Rows, Severity
from tracewh.ingestors.base.encoded import for_each
from tracewh.ingestors.base.transfers import describe_transfer
from tracewh.ingestors.rpd.cells import INT32, TIMES, WHOLE, below, identifier, strings, times, unless_empty
from tracewh.ingestors.rpd.layout import GRID_IN_WORK_ITEMS, Backend
from tracewh.ingestors.rpd.places import Places
from tracewh.sources.sqlite_table import KEY, TEXT, Table

Columns = dict[str, pa.Array]
KINDS = {
    "kernel": re.compile(r"Kernel|^Task$"),  # a Task is a kernel of a graph
    "transfer": re.compile(r"copy|memcpy|memset|^Fill|^(?:Read|Write)(?:Buffer|Image)", re.IGNORECASE),
    "sync": re.compile(r"Barrier|Marker|StreamWait"),
}
KERNEL_SUFFIX = re.compile(r"(?:\.kd| \[clone \.kd\]| \(\.kd\))$")
OPERATION = {
    **dict.fromkeys(("id", "opType_id", "description_id"), KEY),
    **dict.fromkeys(("gpuId", "queueId", "sequenceId"), WHOLE),
    **TIMES,
}
SHAPE = dict.fromkeys(("groupSegmentSize", *(part + axis for part in ("grid", "workgroup") for axis in "xyz")), WHOLE)
DOUBTS: dict[str, tuple[Severity, str]] = {
    "copy_device_inferred": (
        "info",
        "this tracer does not say which GPU a copy used; it is that of the kernels beside it",
    ),
    "unknown_copy_device": ("warning", "this tracer does not say which GPU a copy used, so it is in no GPU's time"),
    "unknown_grid_unit": ("info", "the file does not show whether a grid counts blocks or threads, so it is unknown"),
    "dynamic_shared_only": ("info", "shared_bytes is only the dynamic shared memory that the launch asked for"),
}


def read(table: Callable[[str], Table], backend: Backend | None, places: Places) -> Iterator[Item]:
    operations = _Operations(table, backend, places)
    for batch in table("rocpd_op").batches(OPERATION):
        yield Rows("timeline", operations.rows(batch))
    vendor = "nvidia" if backend == "cupti" else "amd"
    yield Rows.of("devices", [{"device": device, "vendor": vendor} for device in sorted(operations.devices)])
    for code, (severity, message) in DOUBTS.items():
        yield Note(severity, code, message, operations.doubts[code])
    message = f"operations of these unknown types are not counted as busy: {', '.join(sorted(operations.unknown))}"
    yield Note("warning", "unknown_device_work", message, operations.unknown.total())


def _kind(operation_type: str) -> str:
    return next((kind for kind, pattern in KINDS.items() if pattern.search(operation_type)), "gpu_annotation")


class _Launches:
    """The first call that is linked to each operation."""

    def __init__(self, links: Table) -> None:
        pairs = links.whole({"op_id": KEY, "api_id": KEY}).drop_null()
        pairs = pairs.sort_by([("op_id", "ascending"), ("api_id", "ascending")])
        operations, calls = pairs["op_id"].to_numpy(), pairs["api_id"].to_numpy()
        is_first = np.ones(len(pairs), bool)
        is_first[1:] = operations[1:] != operations[:-1]
        is_distinct = is_first | (calls != np.roll(calls, 1))
        launching, counts = np.unique(calls[is_distinct], return_counts=True)
        self._operations, self._calls = operations[is_first], calls[is_first]
        self._is_alone = counts[np.searchsorted(launching, self._calls)] == 1

    def of(self, ids: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
        """Each one's call, and whether that launched nothing else."""
        after = np.searchsorted(self._operations, ids.fill_null(0).to_numpy())
        places = pa.array(after, mask=after == len(self._operations))
        places = pc.if_else(pc.equal(pa.array(self._operations).take(places), ids.combine_chunks()), places, None)
        return pa.array(self._calls).take(places), pa.array(self._is_alone).take(places).fill_null(False)


class _Operations:
    def __init__(self, table: Callable[[str], Table], backend: Backend | None, places: Places) -> None:
        self._table, self._backend, self._places = table, backend, places
        self._launches = _Launches(table("rocpd_api_ops"))
        self.unknown: Counter[str] = Counter()
        self.doubts: Counter[str] = Counter()
        self.devices: set[int] = set()

    def rows(self, batch: pa.Table) -> pa.Table:
        category, description = (
            strings(self._table("rocpd_string"), batch[c]) for c in ("opType_id", "description_id")
        )
        launches, is_alone = self._launches.of(batch["id"])
        calls = self._table("rocpd_api").at("id", launches, {"pid": TEXT, "apiName_id": KEY})
        kinds, names = for_each(category, _kind), for_each(description, functools.partial(KERNEL_SUFFIX.sub, ""))
        is_kernel, is_transfer = pc.equal(kinds, "kernel"), pc.equal(kinds, "transfer")
        # A call has one shape and one size, so they cannot be those of each piece of its work.
        sole = pc.if_else(is_alone, launches, None)
        columns = {
            "kind": kinds,
            "name": pc.coalesce(unless_empty(names), unless_empty(category)),
            "category": category,
            "pid": for_each(calls["pid"], identifier),
            "device": below(batch["gpuId"], INT32),
            # With CUPTI, the queue is the context.
            "stream": below(batch["sequenceId" if self._backend == "cupti" else "queueId"]),
            "correlation_id": below(launches),
            **times(batch),
            **self._shapes(pc.if_else(is_kernel, sole, None), calls["apiName_id"]),
            **self._transfers(pc.if_else(is_transfer, sole, None), is_transfer, category, description),
        }
        if self._backend == "rocprofiler-sdk":  # it writes 0 for a copy's device and stream
            columns["device"] = self._with_devices_of_copies(columns, launches, is_transfer)
            columns["stream"] = pc.if_else(is_transfer, None, columns["stream"])
        self.unknown.update(name or "(none)" for name in category.filter(pc.equal(kinds, "gpu_annotation")).to_pylist())
        self.devices.update(columns["device"].unique().drop_null().to_pylist())
        return pa.table(columns)

    def _shapes(self, launches: pa.Array, name_ids: pa.ChunkedArray) -> Columns:
        shapes = self._table("rocpd_kernelapi").at("api_ptr_id", launches, SHAPE)
        has_shape = pc.greater(shapes["workgroupx"], 0).fill_null(False)
        names = self._table("rocpd_string").at("id", name_ids, {"string": TEXT})["string"]
        is_of_sdk = self._backend == "rocprofiler-sdk"
        in_items = pc.or_(pc.is_in(names, pa.array(GRID_IN_WORK_ITEMS)), is_of_sdk)
        has_unit = pc.or_(in_items, pc.and_(names.is_valid(), self._backend is not None))
        self.doubts["unknown_grid_unit"] += len(has_shape.filter(pc.and_not(has_shape, has_unit)))
        self.doubts["dynamic_shared_only"] += 0 if is_of_sdk else len(has_shape.filter(has_shape))
        columns = {"shared_bytes": below(shapes["groupSegmentSize"])}
        for axis in "xyz":
            grid, block = _positive(shapes[f"grid{axis}"]), _positive(below(shapes[f"workgroup{axis}"], INT32))
            blocks = pc.if_else(in_items, pc.add(pc.divide(pc.subtract(grid, 1), block), 1), grid)
            columns[f"block_{axis}"] = block
            columns[f"grid_{axis}"] = pc.if_else(pc.and_(has_unit, block.is_valid()), blocks, None)
        return {name: pc.if_else(has_shape, column, None) for name, column in columns.items()}

    def _transfers(self, launches: pa.Array, is_transfer: pa.Array, category: pa.Array, name: pa.Array) -> Columns:
        texts = pc.binary_join_element_wise(pc.if_else(is_transfer, category, None), name, " ")
        return {
            "transfer_kind": for_each(texts, lambda text: text and describe_transfer(text, text.startswith("Fill"))[0]),
            "direction": for_each(texts, lambda text: text and describe_transfer(text, text.startswith("Fill"))[1]),
            "bytes": _positive(self._table("rocpd_copyapi").at("api_ptr_id", launches, {"size": WHOLE})["size"]),
        }

    def _with_devices_of_copies(self, columns: Columns, launches: pa.Array, is_transfer: pa.Array) -> pa.Array:
        streams = self._table("rocpd_copyapi").at("api_ptr_id", launches.filter(is_transfer), {"stream": TEXT})
        pids = columns["pid"].filter(is_transfer).to_pylist()
        devices = pa.array(map(functools.cache(self._places.gpu_of), pids, streams["stream"].to_pylist()), pa.int64())
        self.doubts["unknown_copy_device"] += devices.null_count
        self.doubts["copy_device_inferred"] += len(devices) - devices.null_count
        return pc.replace_with_mask(columns["device"].combine_chunks(), is_transfer, devices)


def _positive(numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.greater(numbers, 0), numbers, None)
