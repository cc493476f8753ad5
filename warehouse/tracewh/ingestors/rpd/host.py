"""The rows of rocpd_api: runtime calls, ranges, PyTorch's operators and the tracer's own work."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from tracewh.ingestors.base import hip, nccl, nvtx
from tracewh.ingestors.base.api import Item, Note, Rows
from tracewh.ingestors.base.encoded import for_each, json_strings
from tracewh.ingestors.rpd.cells import TIMES, WHOLE, below, identifier, strings, times, unless_empty
from tracewh.ingestors.rpd.places import Places
from tracewh.sources.sqlite_table import KEY, TEXT, Table

MARKERS = ("UserMarker", "PytorchAutograd")
KINDS = {
    "runtime_call": re.compile(r"(?:hip|cuda|cu)[A-Z]\w*"),
    "overhead": re.compile(r"\w+Table::\w+|\w+DataSource::\w+|\w+_activity_callback|rpdflush|BLOCKING"),
    "other": re.compile(r"(?:__hip|__cuda|hsa_)\w*|"),
}
CALL = {"id": WHOLE, "pid": TEXT, "tid": TEXT, **TIMES, "apiName_id": KEY, "args_id": KEY}
NO_SIZE = "a collective's size is unknown; RCCL_LOG_ROCTX=1 puts sizes into ranges"


def read(table: Callable[[str], Table], places: Places) -> Iterator[Item]:
    """Waits and collectives come last, as they depend on one another."""
    waits, collectives = [], []
    for batch in table("rocpd_api").batches(CALL):
        rows = _events(table, batch)
        is_wait = pc.and_(rows["sync_action"].is_valid(), rows["arguments"].is_valid())
        of_nccl = nccl.are_calls(rows["name"])
        waits.append(rows.filter(is_wait))
        collectives.append(rows.filter(of_nccl))
        yield Rows("timeline", rows.filter(pc.invert(pc.or_(is_wait, of_nccl))).drop_columns("arguments"))
    if any(map(len, waits)):
        yield Rows("timeline", hip.linked(*_with_arguments(waits), places.streams))
    if any(map(len, collectives)):
        described = nccl.described(*_with_arguments(collectives))
        yield Rows("timeline", described)
        yield Note("info", "collective_size_unknown", NO_SIZE, nccl.count_without_size(described))


def _with_arguments(parts: list[pa.Table]) -> tuple[pa.Table, list[dict[str, Any]]]:
    rows = pa.concat_tables(parts, promote_options="default")
    return rows.drop_columns("arguments"), [_arguments(printed or "") for printed in rows["arguments"].to_pylist()]


@functools.lru_cache(maxsize=1 << 12)
def _arguments(printed: str) -> dict[str, Any]:
    """JSON with rocprofiler-sdk, and otherwise `stream = 0x0 | mode = 1`."""
    try:
        return msgspec.json.decode(printed, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        pairs = (pair.partition("=") for pair in printed.split("|"))
        return {name.strip(): value.strip() for name, _, value in pairs}


def _events(table: Callable[[str], Table], batch: pa.Table) -> pa.Table:
    """With one column that is not yielded: a call's arguments."""
    # Schema 3 keeps texts that rarely repeat apart.
    texts = table("rocpd_ustring" if table("rocpd_ustring").has("id") else "rocpd_string")
    names, args = strings(table("rocpd_string"), batch["apiName_id"]), strings(texts, batch["args_id"])
    is_marker = pc.is_in(names, pa.array(MARKERS))
    markers = _markers(table("ext_autogradapi"), batch, pc.if_else(is_marker, args, None))
    kinds = pc.if_else(is_marker, markers["kind"], for_each(names, _kind))
    is_call, arguments = pc.equal(kinds, "runtime_call"), pc.if_else(is_marker, None, unless_empty(args))
    columns = {
        **{name: for_each(batch[name], identifier) for name in ("pid", "tid")},
        **times(batch),
        "kind": kinds,
        "name": pc.if_else(is_marker, markers["name"], unless_empty(names)),
        "category": pc.if_else(is_marker, names, None),
        "args": pc.if_else(is_marker, markers["args"], _json("args", arguments)),
        "arguments": arguments,
        "correlation_id": pc.if_else(is_call, below(batch["id"]), None),
        "sync_action": hip.sync_actions(pc.if_else(is_call, names, None)),
    }
    return pa.table(columns | nvtx.described(markers["text"]))


def _kind(name: str) -> str:
    """Any other name is that of a range from `rpdTracerControl.rangePush`."""
    return next((kind for kind, pattern in KINDS.items() if pattern.fullmatch(name)), "annotation")


def _markers(autograd: Table, batch: pa.Table, messages: pa.Array) -> dict[str, pa.Array]:
    """An operator's message has a suffix, unless `rocpd.autograd` has moved that to a table of its own."""
    found = autograd.at("api_ptr_id", batch["id"], {"api_ptr_id": KEY, "seq": WHOLE, "sizes": TEXT})
    sequence, sizes = below(found["seq"]).combine_chunks(), found["sizes"].combine_chunks()
    sequence, sizes = sequence.cast(pa.string()), unless_empty(sizes.cast(pa.string()))
    suffixes = for_each(messages, _suffix)
    is_moved = pc.and_(found["api_ptr_id"].combine_chunks().is_valid(), suffixes.is_null())
    moved = (_joined(f", {key} = ", value).fill_null("") for key, value in (("seq", sequence), ("sizes", sizes)))
    is_instant = pc.equal(batch["start"].fill_null(-1), batch["end"].fill_null(-1)).combine_chunks()
    is_operator = pc.or_(is_moved, suffixes.is_valid())
    return {
        "kind": pc.if_else(is_operator, "operator", pc.if_else(is_instant, "instant", "annotation")),
        "name": pc.replace_substring_regex(messages, nvtx.OPERATOR_SUFFIX.pattern, ""),
        "args": pc.if_else(is_moved, _json("sizes", sizes), _json("args", suffixes)),
        "text": pc.if_else(is_moved, _joined(messages, *moved), messages),
    }


def _suffix(message: str | None) -> str | None:
    found = nvtx.OPERATOR_SUFFIX.search(message or "")
    return found[0].removeprefix(", ") if found else None


def _json(key: str, values: pa.Array) -> pa.Array:
    return _joined(f'{{"{key}":', json_strings(values), "}")


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
