"""The columns of GPU work and its launches: place, shape and size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tracewh.ingestors.base.chrome_events import INT32, INT64, Record, integer, words
from tracewh.ingestors.base.numbers import real
from tracewh.ingestors.base.transfers import DIRECTIONS, HOST_MEMORY, describe_transfer
from tracewh.ingestors.chrome.batch import Batch
from tracewh.ingestors.chrome.kinds import ON_GPU, matching
from tracewh.ingestors.chrome.scanning import NONE, Values, combinations

GRID_IN_WORK_ITEMS = r"^hip(?:Ext|Hcc)ModuleLaunchKernel$"
# Their tid is a lane of the viewer or a thread of the host, and no stream.
NOT_ON_STREAMS = r"^(?:mtia_ccp_events|mtia_insight|mtia_runtime|xpu_sync)$"
NO_STREAM = (1 << 32) - 1
# torch's cupti_monitor has no name for this one of CUPTI's kinds of copy.
HOST_TO_HOST = 9
TRANSFER = ("transfer_kind", "direction", "host_memory")


def add_columns(batch: Batch) -> None:
    _add_places(batch)
    _add_launch_shapes(batch)
    _add_transfers(batch)


def _add_places(batch: Batch) -> None:
    """Where args do not say, the pid and tid do. A merger may have put a rank before the pid."""
    on_gpu, values = batch.is_kind(*ON_GPU), batch.values
    devices = _or_else(values["device"], values["pid"].where(on_gpu), "] ", INT32)
    tids = values["tid"].where(on_gpu & ~matching(batch.categories, NOT_ON_STREAMS))
    streams = _or_else(values["stream"], tids, "stream ", INT64)
    batch.integers("device", devices, on_gpu)
    batch.integers("stream", streams, on_gpu & (streams != NO_STREAM))
    batch.put("op_name", values["op_name"].where(on_gpu).mapped(words, pa.string()))


def _or_else(stated: Values, track: Values, prefix_end: str, bound: int) -> np.ndarray:
    def number(value: Any) -> int | None:
        return integer(value.rpartition(prefix_end)[2] if isinstance(value, str) else value, bound)

    return np.where(stated.is_given, stated.integers(bound), track.mapped(number, pa.int64()).fill_null(NONE))


def _add_launch_shapes(batch: Batch) -> None:
    values, is_kernel = batch.values, batch.is_kind("kernel")
    is_shaped = is_kernel | (batch.is_kind("runtime_call") & (values["grid"].is_given | values["shared"].is_given))
    batch.integers("shared_bytes", values["shared"].integers(), is_shaped)
    for name, bound in (("grid", INT64), ("block", INT32)):
        codes, positions = values[name].where(is_shaped).distinct()
        sizes = [_sizes(name, values[name].decoded(code), bound) for code in codes]
        batch.spread(sizes, positions)
    batch.integers("registers", values["registers"].integers(INT32), is_kernel)
    batch.integers("graph_node_id", nodes := values["graph_node"].integers(), is_kernel & (nodes > 0))
    batch.put("reported_occupancy_pct", values["occupancy"].where(is_kernel).mapped(real, pa.float64()))
    if (is_extended := batch.is_named(GRID_IN_WORK_ITEMS, "runtime_call")).any():
        in_items = values["grid_unit"].mapped(lambda unit: unit != "blocks", pa.bool_()).fill_null(True)
        batch.put("grid_is_items", pa.array(in_items.to_numpy(zero_copy_only=False), mask=~is_extended))


def _sizes(name: str, value: Any, bound: int) -> Record:
    is_triple = type(value) is list and len(value) == 3 and value[0]
    return {f"{name}_{axis}": integer(size, bound) for axis, size in zip("xyz", value)} if is_triple else {}


def _add_transfers(batch: Batch) -> None:
    values, is_transfer = batch.values, batch.is_kind("transfer")
    if not is_transfer.any():
        return
    fields = [values[name] for name in ("name", "cat", "route")]
    distinct, inverse = combinations(fields, is_transfer)
    records = [_transfer(*combination) for combination in distinct]
    positions, sizes = np.full(len(is_transfer), NONE), values["size"].integers()
    positions[is_transfer] = inverse
    is_vague = np.array([record.pop("is_vague") for record in records])[positions] & is_transfer
    for row, (_, args) in batch.described(is_vague).items():
        route = describe_transfer(f"{_stated_route(args)} {records[positions[row]]['host_memory']}")
        size = integer(args.get("bytes", args.get("size")))
        positions[row], sizes[row] = len(records), NONE if size is None else size
        records.append(dict(zip(TRANSFER, route)))
    batch.spread(records, positions)
    batch.integers("bytes", sizes, is_transfer)


def _transfer(name: Any, category: Any, route: Any) -> Record:
    """It `is_vague` if only its other args can tell its direction."""
    kind, direction, host_memory = describe_transfer(str(name), "memset" in str(category).lower())
    if is_stated := type(route) is list and len(route) == 2:
        direction, host_memory = _one_of(DIRECTIONS, route[0]), _one_of(HOST_MEMORY, route[1])
    is_vague = not (is_stated or kind == "memset" or direction)
    return dict(zip(TRANSFER, (kind, direction, host_memory)), is_vague=is_vague)


def _stated_route(args: Record) -> str:
    """torch's cupti_monitor and MTIA give all copies one name."""
    copy_kind = args.get("copy kind")
    parts = ["HtoH" if copy_kind == HOST_TO_HOST else copy_kind, *map(args.get, ("direction", "src kind", "dst kind"))]
    return " ".join(filter(None, map(words, parts)))


def _one_of(known: Sequence[str], value: Any) -> str | None:
    return value if value in known else None
