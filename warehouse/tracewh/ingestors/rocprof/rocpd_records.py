"""One process's calls, copies and dispatches in rocpd, joined with the rows that they refer to."""

from __future__ import annotations

import functools
import sqlite3
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracewh.errors import RefusedError
from tracewh.ingestors.base.encoded import for_each, json_strings
from tracewh.ingestors.rocprof.recording import CALLS, COPIES, DISPATCHES, json_object, table_of
from tracewh.sources.sqlite_columns import Reading
from tracewh.sources.sqlite_table import KEY, TEXT, Table

Columns = dict[str, pa.Array]
WRONG_TYPE = "the SQLite file is damaged (a column holds a value of another type)"
# Schema 4 moves these columns to other tables. For each: the column that leads there, the table, and its name there.
MOVED = {
    **{name: (f"{name}_id", "timestamp", "value") for name in ("start", "end", "timestamp")},
    **{name: ("track_id", "track", name) for name in ("pid", "tid", "agent_id", "queue_id", "stream_id")},
}
OF_DISPATCH = {
    **{name: name for name in ("queue_id", "dispatch_id", "graph_exec_id", "graph_node_id")},
    **{f"items_{axis}": f"grid_size_{axis}" for axis in "xyz"},
    **{f"block_{axis}": f"workgroup_size_{axis}" for axis in "xyz"},
    **{"stream": "stream_id", "shared_bytes": "group_segment_size", "scratch_bytes": "private_segment_size"},
}
OF_SYMBOL = {"registers": "arch_vgpr_count", "accum_registers": "accum_vgpr_count", "scalar_registers": "sgpr_count"}
DISPATCH_EVENTS = DISPATCHES.append(pa.field("event_id", pa.int64()))


def _number(value: Any) -> int | None:
    if not isinstance(value, float):
        raise RefusedError(WRONG_TYPE)
    return int(value) if abs(value) < 2**63 else None


NUMBER = Reading(pa.int64(), _number)


def _readings(keys: str = "", numbers: str = "", texts: str = "") -> dict[str, Reading]:
    return {name: how for names, how in ((keys, KEY), (numbers, NUMBER), (texts, TEXT)) for name in names.split()}


class Records:
    def __init__(self, database: sqlite3.Connection, suffix: str) -> None:
        self._table = functools.cache(lambda name: Table(database, f"rocpd_{name}{suffix}"))

    def has(self, table: str, *columns: str) -> bool:
        return all(self._table(table).has(column) or self._is_moved(table, column) for column in columns)

    def regions(self) -> Iterator[pa.Table]:
        arguments = _Arguments(self._table("arg"))
        for rows in self._batches("region", "name_id", "start end"):
            common = self._common(rows)
            names = pc.coalesce(self._messages(rows, common["domain"]), self._strings(rows["name_id"]))
            yield table_of(CALLS, common | {"name": names, "args": arguments.of(rows["event_id"])})

    def marks(self) -> Iterator[pa.Table]:
        for samples in self._batches("sample", "name_id", "timestamp"):
            rows = samples | {"start": samples["timestamp"], "end": samples["timestamp"]}
            common = self._common(rows)
            names = pc.coalesce(
                self._messages(rows, common["domain"]), self._strings(rows["name_id"]), common["domain"]
            )
            if len(marks := table_of(CALLS, common | {"name": names}).filter(_are_markers(common["domain"]))):
                yield marks

    def allocations(self) -> Iterator[pa.Table]:
        for rows in self._batches("memory_allocate", "agent_id", "start end size address", "type level"):
            is_counted = pc.and_(
                pc.not_equal(rows["level"], "SCRATCH"), pc.is_in(rows["type"], pa.array(["ALLOC", "FREE"]))
            )
            own = {
                "name": pc.binary_join_element_wise(rows["level"], rows["type"], "_"),
                "args": _object(_members('"bytes"', rows["size"].cast(pa.string()))),
                "bytes": rows["size"],
                "device": self._gpus(rows["agent_id"]),
                "address": pc.if_else(is_counted, rows["address"], None),
            }
            yield table_of(CALLS, self._common(rows) | own)

    def copies(self) -> Iterator[pa.Table]:
        for rows in self._batches("memory_copy", "name_id src_agent_id dst_agent_id", "start end size stream_id"):
            own = {"name": self._strings(rows["name_id"]), "bytes": rows["size"], "stream": rows["stream_id"]}
            ends = {"source": self._gpus(rows["src_agent_id"]), "destination": self._gpus(rows["dst_agent_id"])}
            yield table_of(COPIES, self._timed(rows) | own | ends)

    def dispatches(self) -> Iterator[pa.Table]:
        """With their event_id."""
        for rows in self._batches(
            "kernel_dispatch", "kernel_id agent_id", " ".join(["start end", *OF_DISPATCH.values()])
        ):
            wanted = _readings(numbers=" ".join(OF_SYMBOL.values()), texts="display_name kernel_name")
            symbols = self._at("info_kernel_symbol", rows["kernel_id"], wanted)
            own = {
                "name": pc.if_else(
                    pc.not_equal(symbols["display_name"], "").fill_null(False),
                    symbols["display_name"],
                    symbols["kernel_name"],
                ),
                "device": self._at("info_agent", rows["agent_id"], {"type_index": NUMBER})["type_index"],
                **{name: rows[stored] for name, stored in OF_DISPATCH.items()},
                **{name: symbols[stored] for name, stored in OF_SYMBOL.items()},
            }
            yield table_of(DISPATCH_EVENTS, self._timed(rows) | own | {"event_id": rows["event_id"]})

    def counted_dispatches(self) -> pa.Table:
        values = self._table("pmc_event").batches({"event_id": KEY, "sample_id": TEXT})
        counted = [rows["event_id"].filter(rows["sample_id"].is_null()).unique() for rows in values]
        every = pa.concat_tables([DISPATCH_EVENTS.empty_table(), *self.dispatches()])
        return every.filter(pc.is_in(every["event_id"], pa.chunked_array(counted, pa.int64()), skip_nulls=True))

    def register_counts(self) -> Iterator[pa.Table]:
        for rows in self._table("info_kernel_symbol").batches(dict.fromkeys(OF_SYMBOL.values(), NUMBER)):
            yield table_of(DISPATCHES, dict(zip(OF_SYMBOL, rows.columns)))

    def _is_moved(self, table: str, column: str) -> bool:
        if column not in MOVED or self._table(table).has(column):
            return False
        key, other, there = MOVED[column]
        return self._table(table).has(key) and self._table(other).has(there)

    def _batches(self, table: str, keys: str, numbers: str, texts: str = "") -> Iterator[Columns]:
        wanted = _readings(f"pid tid event_id {keys}", numbers, texts)
        moved = {name: MOVED[name] for name in wanted if self._is_moved(table, name)}
        for batch in self._table(table).batches(wanted | {key: KEY for key, _, _ in moved.values()}):
            rows = _plain(batch)
            yield rows | {n: self._at(other, rows[key], {c: wanted[n]})[c] for n, (key, other, c) in moved.items()}

    def _at(self, table: str, ids: pa.Array, columns: dict[str, Reading]) -> Columns:
        return _plain(self._table(table).at("id", ids, columns))

    def _strings(self, ids: pa.Array) -> pa.Array:
        return self._at("string", ids, {"string": TEXT})["string"]

    def _gpus(self, agent_ids: pa.Array) -> pa.Array:
        agents = self._at("info_agent", agent_ids, {"type": TEXT, "type_index": NUMBER})
        return pc.if_else(pc.equal(agents["type"], "GPU"), agents["type_index"], None)

    def _timed(self, rows: Columns, events: Columns | None = None) -> Columns:
        """Work and its launch share stack_id. The column correlation_id is the user's own id, and normally 0."""
        events = events or self._at("event", rows["event_id"], {"stack_id": NUMBER})
        owners = {"pid": "info_process", "tid": "info_thread"}
        return {
            **{n: pc.coalesce(self._at(table, rows[n], {n: NUMBER})[n], rows[n]) for n, table in owners.items()},
            "start": rows["start"],
            "end": rows["end"],
            "correlation_id": events["stack_id"],
        }

    def _common(self, rows: Columns) -> Columns:
        """What every call has."""
        events = self._at("event", rows["event_id"], {"stack_id": NUMBER, "category_id": KEY})
        if self._table("info_category").has("id"):
            domains = self._at("info_category", events["category_id"], {"name": TEXT})["name"]
        else:
            domains = self._strings(events["category_id"])
        return self._timed(rows, events) | {"domain": domains}

    def _messages(self, rows: Columns, domains: pa.Array) -> pa.Array:
        of_markers = pc.if_else(_are_markers(domains), rows["event_id"], None)
        return for_each(self._at("event", of_markers, {"extdata": TEXT})["extdata"], _message)


class _Arguments:
    """Each argument of a call is a row. Only which rows belong to which event is held."""

    def __init__(self, table: Table) -> None:
        self._table = table
        rows = table.whole({"event_id": KEY, "rowid": KEY}).drop_null().sort_by("event_id")
        self._events, self._rowids = rows["event_id"].to_numpy(), rows["rowid"].to_numpy()

    def of(self, event_ids: pa.Array) -> pa.Array:
        """A JSON object for each event that has any."""
        first, after = (np.searchsorted(self._events, event_ids.fill_null(0), side) for side in ("left", "right"))
        counts = (after - first) * np.asarray(event_ids.is_valid())
        offsets = np.append(0, counts.cumsum())
        rowids = self._rowids[np.repeat(first - offsets[:-1], counts) + np.arange(offsets[-1])]
        rows = _plain(self._table.at("rowid", pa.array(rowids), {"name": TEXT, "value": TEXT}))
        members = _members(json_strings(rows["name"]), json_strings(rows["value"]))
        offsets = np.append(0, np.asarray(members.is_valid()).cumsum())[offsets]
        lists = pa.ListArray.from_arrays(offsets, members.drop_null(), mask=pa.array(np.diff(offsets) == 0))
        return _object(pc.binary_join(lists, ","))


def _plain(rows: pa.Table) -> Columns:
    arrays = (column.combine_chunks() for column in rows.columns)
    return dict(
        zip(rows.column_names, (a.dictionary_decode() if pa.types.is_dictionary(a.type) else a for a in arrays))
    )


def _are_markers(domains: pa.Array) -> pa.Array:
    return for_each(domains, lambda domain: "marker" in (domain or "").lower(), pa.bool_())


def _message(details: str | None) -> str | None:
    message = json_object(details).get("message")
    return (message or None) if isinstance(message, str | None) else msgspec.json.encode(message).decode()


def _members(names: pa.Array | str, values: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(names, values.fill_null("null"), ":")


def _object(members: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise("{", members, "}", "")
