"""Read a warehouse of format 1, which kept a trace's derived tables and not its facts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracewh.derive import checks
from tracewh.derive.options import DeriveOptions
from tracewh.derive.trace import Given
from tracewh.errors import TracewhError
from tracewh.ingestors import chrome
from tracewh.ingestors.base import nvtx
from tracewh.ingestors.base.api import Item, Note, Rows, TraceInfo
from tracewh.ingestors.base.facts import KERNEL, TIMELINE
from tracewh.names import RANGE_SUFFIX, without_suffix
from tracewh.store import stored_facts
from tracewh.store.entries import Entry, Origin, Rank, TimeSource
from tracewh.store.trace_files import Record, read_record
from tracewh.upkeep.damage import in_local_folder

LIST_FILE = "traces.jsonl"
OWN_FILES = (LIST_FILE, f"{LIST_FILE}.new", "journal.json*", "merge.json*", "gathered", "catalog", "traces/run=*")
TIMELINE_NOTES = {*checks.FAULTS, "no_steps", "no_launch", "no_gpu_work", "graph_not_recorded"}
RPD_METADATA = ("schema_version", "session_count", "gpu_stride", "pid_stride")
FORMATS_WITH_MARKERS = ("xplane", "xla_trace_json")
# What format 1 took for a step.
STEP = re.compile(
    r"ProfilerStep[#_ ]?\d+|(?:(?:train|training|global)[ _-]?)?(?:step|iter|iteration|batch)[ _#:=-]{0,3}\d+"
    r"|train(?:ing)?[ _]step|iteration",
    re.IGNORECASE,
)


class Listed(msgspec.Struct, kw_only=True):
    run: str
    trace_id: str
    gen: int
    time: datetime
    time_source: TimeSource
    labels: dict[str, str]
    origin: Origin
    job: str | None = None


def traces(root: Path) -> list[tuple[Listed, Path]]:
    """Each with its folder, which is found by its generation, as a restored list may have another name for its run."""
    try:
        listed = msgspec.json.Decoder(Listed).decode_lines((root / LIST_FILE).read_bytes())
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise TracewhError(
            f"{root / LIST_FILE}: the list of traces is missing or damaged ({error}); restore it, or delete its "
            "damaged lines, whose traces then come back without their labels"
        ) from None
    folders = {(path.parent.name[9:], path.name[4:]): path for path in root.glob("traces/run=*/trace_id=*/gen=*")}
    by_trace = {trace_id: path for (trace_id, _), path in folders.items() if trace_id != "!"}
    found = [(e, folders.get((e.trace_id, str(e.gen))) or by_trace.get(e.trace_id, root / "lost")) for e in listed]
    in_motion = _journal(root)
    others = (by_trace[trace_id] for trace_id in by_trace.keys() - {entry.trace_id for entry in listed})
    return found + [(_unlisted(path), path) for path in others if path not in in_motion and not in_local_folder(path)]


def entry_of(listed: Listed, record: Record) -> Entry:
    (trace,) = record.rows("traces")
    return Entry(
        **{name: getattr(listed, name) for name in ("run", "trace_id", "gen", "time", "time_source", "labels")},
        origin=msgspec.structs.replace(listed.origin, source=trace["source"]),
        format=trace["format"],
        reader_version=1,
        events=trace["events"],
        options=DeriveOptions(None if trace["format"] in FORMATS_WITH_MARKERS else _step_pattern(record)),
        of_job=Rank.of(listed.job, record.rows("devices"), _captured_at(trace)) if listed.job else None,
    )


def items(folder: Path, record: Record) -> Iterator[Item]:
    (trace,) = record.rows("traces")
    if trace["format"] == "rpd":  # its table of metadata may hold command lines and variables under any key
        described = msgspec.json.decode(trace.get("metadata") or "{}")
        kept = {key: value for key, value in described.items() if key in RPD_METADATA}
        record.tables["traces"]["metadata"] = [msgspec.json.encode(kept).decode()]
    details = _details(folder, record, trace["format"])
    for events in stored_facts.pieces(folder, record, "events"):
        ids = events["event_id"].to_numpy()
        columns = {name: events[name] for name in events.column_names if name in TIMELINE}
        for table in details:
            for name, values in _at(table, ids).items():
                columns[name] = pc.coalesce(columns[name], values) if name in columns else values
        yield Rows("timeline", pa.table(_from_text(pa.table(columns), trace["format"]) | columns))
    facts: dict[str, Any] = {name: trace.get(name) for name in ("origin_ns", "rank", "world_size")}
    info = TraceInfo(trace["format"], captured_at=_captured_at(trace), partial=trace["partial"], **facts)
    derived = {"cut_off", *(TIMELINE_NOTES if trace["events"] else ())}
    notes = [Note(**note) for note in record.rows("diagnostics") if note["code"] not in derived]
    yield from stored_facts.beside_timeline(
        folder, record, Given(info, notes, record.rows("devices"), record.rows("processes"))
    )


def _journal(root: Path) -> set[Path]:
    """The folders that a killed command was adding or removing."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return {root / folder for folder in msgspec.json.decode((root / "journal.json").read_bytes())["folders"]}
    return set()


def _unlisted(folder: Path) -> Listed:
    run, trace_id, gen = (part.partition("=")[2] for part in folder.parts[-3:])
    (trace,) = read_record(folder).rows("traces")
    captured_at = _captured_at(trace)
    return Listed(
        run=unquote(run),
        trace_id=trace_id,
        gen=int(gen),
        time=captured_at or datetime.fromisoformat(trace["ingested_at"]),
        time_source="capture" if captured_at else "file",
        labels={},
        origin=Origin(trace_id),
    )


def _captured_at(trace: dict[str, Any]) -> datetime | None:
    return datetime.fromisoformat(trace["captured_at"]) if trace.get("captured_at") else None


def _step_pattern(record: Record) -> str | None:
    """The pattern was not kept. If the steps show that there was one, this finds the same ranges."""
    names = {without_suffix(name) for name in record.tables.get("steps", {}).get("name", [])}
    has_profilers = any(
        re.match(r"ProfilerStep[#_ ]?\d", text) for text in record.tables.get("strings", {}).get("value", [])
    )
    is_default = all(map(STEP.fullmatch, names)) and (not has_profilers or any("ProfilerStep" in n for n in names))
    if not names or is_default:
        return None
    return "|".join(sorted({re.sub(r"\d+", r"\\d+", re.escape(name)) for name in names}))


def _details(folder: Path, record: Record, format: str) -> list[pa.Table]:
    """Tables of event_id, in order, and facts that `events` lacks."""

    def read(table: str, *columns: str) -> pa.Table | None:
        parts = [
            p.select([c for c in columns if c in p.column_names]) for p in stored_facts.pieces(folder, record, table)
        ]
        return pa.concat_tables(parts) if parts else None

    links = read("correlations", "gpu_event_id", "correlation_id", "op_event_id")
    names = read("events", "name")
    work = [
        read("kernels", "event_id", "op_name", *KERNEL),
        (copies := read("transfers", "event_id", "op_name", "kind", "direction", "host_memory", "bytes"))
        and copies.rename_columns({"kind": "transfer_kind"}),
        read("graph_runs", "event_id", "op_name"),
    ]
    found = [_with_given_operators(table, links, names) for table in work if table and names]
    found.append(links and pa.table({"event_id": links["gpu_event_id"], "correlation_id": links["correlation_id"]}))
    found.append(read("runtime_calls", "event_id", "correlation_id"))
    if format in FORMATS_WITH_MARKERS and (steps := record.tables.get("steps")):
        found.append(pa.table({"event_id": steps["event_id"], "step_marker": steps["step"]}).sort_by("event_id"))
    return [table for table in found if table]


def _with_given_operators(work: pa.Table, links: pa.Table | None, names: pa.Table) -> pa.Table:
    """An op_name is a fact unless it is the name of the operator around the launch."""
    stored = work["op_name"].cast(pa.string())
    if links:
        around = _at(pa.table({"event_id": links[0], "op": links["op_event_id"]}), work["event_id"].to_numpy())["op"]
        derived = pc.replace_substring_regex(names["name"].take(around).cast(pa.string()), RANGE_SUFFIX, "")
        stored = pc.if_else(pc.equal(stored, derived).fill_null(False), pa.scalar(None, pa.string()), stored)
    return work.drop_columns("op_name").append_column("op_name", stored)


def _at(table: pa.Table, ids: np.ndarray) -> dict[str, pa.ChunkedArray]:
    """The table's other columns, for each of these events."""
    own = table["event_id"].to_numpy()
    positions = np.minimum(np.searchsorted(own, ids), len(own) - 1)
    taken = table.drop_columns("event_id").take(pa.array(positions, mask=own[positions] != ids))
    return dict(zip(taken.column_names, taken.columns))


def _from_text(timeline: pa.Table, format: str) -> dict[str, pa.Array]:
    """The facts that an event's args or name still hold."""
    if format == "kineto":
        return chrome.facts_in_args(timeline)
    is_range = pc.is_in(timeline["kind"].cast(pa.string()), pa.array(["annotation", "operator"]))
    texts = timeline["name"].cast(pa.string())
    if format == "rpd":  # its reader moved the suffix of an operator's name to the args
        suffix = pc.replace_substring_regex(timeline["args"], r'^\{"(?:args":"|(sizes)":")(.*)"\}$', r", \1 = \2")
        texts = pc.binary_join_element_wise(texts, pc.replace_substring(suffix, ",  = ", ", ").fill_null(""), "")
    return nvtx.described(pc.if_else(is_range, texts, None).combine_chunks())
