"""A script's JSON dump of an export's rows. It is put back into SQLite, so that both are read alike."""

from __future__ import annotations

import re
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from tracewh import limits
from tracewh.errors import RefusedError
from tracewh.ingestors.base.numbers import integer
from tracewh.sources import text, trace_json
from tracewh.sources.source import Source
from tracewh.sources.sqlite import quoted

TAG = "activity_table"
TAGGED_ROW = re.compile(rb'"activity_table"\s*:\s*"(?:CUPTI_ACTIVITY_KIND_|NVTX_EVENTS)')
STRING_IDS = re.compile(rb'"string_ids"\s*:\s*\{')
MAX_BYTES = 256 * limits.MIB
REAL_COLUMNS = ("doubleValue", "floatValue")
DECLARED = {int: "INTEGER", float: "REAL"}


class Extract(msgspec.Struct):
    """Its other keys are summaries of these rows, not more of them."""

    activities: list[dict[str, Any]]
    string_ids: dict[int, str | None] = {}


def is_extract(source: Source) -> bool:
    if not source.is_text or b'"traceEvents"' in source.head:
        return False
    return bool(TAGGED_ROW.search(source.head) or (STRING_IDS.search(source.head) and source.find(TAGGED_ROW)))


def as_export(source: Source, scratch: Path) -> Path:
    extract = _decode(source)
    tables: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for number, row in enumerate(extract.activities, 1):
        if not isinstance(row.get(TAG), str):
            raise RefusedError(f"activity {number} of the Nsight Systems extract has no {TAG}")
        tables[row.pop(TAG)].append({name: _as_exported(name, value) for name, value in row.items()})
    strings = [{"id": number, "value": value} for number, value in extract.string_ids.items()]
    tables["StringIds"] = strings or [{"id": None}]
    path = scratch / "extract.sqlite"
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            for table, rows in tables.items():
                _insert(database, table, rows)
    except (sqlite3.Error, OverflowError, ValueError) as error:
        raise RefusedError(f"the rows of the Nsight Systems extract do not form tables ({error})") from None
    return path


def _as_exported(name: str, value: Any) -> Any:
    """A script that uses pandas writes 12 as 12.0, where the column has gaps."""
    number = integer(value) if type(value) is float and name not in REAL_COLUMNS else None
    return value if number is None else number


def _decode(source: Source) -> Extract:
    if source.loaded.size > MAX_BYTES:
        raise RefusedError(f"an extract is read whole, up to {MAX_BYTES >> 20} MiB: ingest the SQLite export instead")
    content = source.path.read_bytes()
    start = trace_json.LINE_OBJECT_START.search(content) or trace_json.OBJECT_START.search(content)
    content = content[content.find(b"{", start.start()) if start else 0 :]
    try:
        return _first_object(content)
    except RecursionError:
        raise RefusedError("the Nsight Systems extract is nested too deep") from None
    except msgspec.DecodeError as error:
        raise RefusedError(f"the Nsight Systems extract is damaged or cut off ({error})") from None


def _first_object(content: bytes) -> Extract:
    """Text after it, as in a paste, is ignored. A second extract is not."""
    content = text.decode(content).encode()
    try:
        return msgspec.json.decode(content, type=Extract)
    except msgspec.DecodeError as error:
        trailing = re.search(r"trailing characters \(byte (\d+)\)", str(error))
        if not trailing or TAGGED_ROW.search(content, int(trailing[1])):
            raise
        return msgspec.json.decode(content[: int(trailing[1]) - 1], type=Extract)


def _insert(database: sqlite3.Connection, table: str, rows: list[dict[str, Any]]) -> None:
    types: defaultdict[str, set[type]] = defaultdict(set)
    for row in rows:
        for name, value in row.items():
            types[name].add(type(value))
    declared = [f"{quoted(name)} {_declared(found - {type(None)})}" for name, found in types.items()]
    database.execute(f"CREATE TABLE {quoted(table)} ({', '.join(declared)})")
    values = ([None if isinstance(value := row.get(name), dict | list) else value for name in types] for row in rows)
    database.executemany(f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * len(types))})", values)


def _declared(types: set[type]) -> str:
    return DECLARED.get(next(iter(types)), "") if len(types) == 1 else ""
