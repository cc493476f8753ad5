"""Remove secrets from the text columns of Arrow tables. Only texts with a hint of one reach Python."""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from tracewh.derive.secrets import commands, forms, keys
from tracewh.derive.secrets.values import from_string

_HINTS = "|".join((keys.HINT, forms.HINT, commands.HINT))
_PROCESS_NAMES = (("processes", "name"), ("threads", "name"))
_STORED_FROM_A_PROFILE = {
    "traces": ("metadata",),
    "processes": ("pid", "host", "name"),
    "threads": ("pid", "tid", "name"),
    "devices": ("name", "vendor", "arch"),
    "steps": ("name", "pid", "phase"),
    "strings": ("value",),
    "totals": ("name", "short_name", "readable_name", "report", "figures"),
    "measurements": ("metric", "unit"),
    "diagnostics": ("message",),
}


def from_facts(table_name: str, rows: pa.Table) -> tuple[pa.Table, int]:
    """Clean every text that an ingestor yields. Also returns how many cells changed."""
    names = [field.name for field in rows.schema if _is_text(field.type)]
    return _from_columns(table_name, rows, names)


def from_stored_rows(table_name: str, rows: pa.Table) -> pa.Table:
    """Clean the rows of a small table or a summary. Its schema and order stay, and so do ids such as `name_id`."""
    texts = [field.name for field in rows.schema if _is_text(field.type) and field.name != "run"]
    names = [name for name in _STORED_FROM_A_PROFILE.get(table_name, texts) if name in rows.column_names]
    return _from_columns(table_name, rows, names)[0]


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.json_()) or pa.types.is_dictionary(kind)


def _from_columns(table_name: str, rows: pa.Table, names: Iterable[str]) -> tuple[pa.Table, int]:
    changed = 0
    for name, suspects in _suspects(table_name, {name: _texts_of(rows[name]) for name in names}).items():
        is_process_name = (table_name, name) in _PROCESS_NAMES
        cleaned = {text: new for text in suspects if (new := _cleaned(text, is_process_name)) != text}
        if cleaned:
            column, count = _replaced(rows[name], cleaned)
            rows = rows.set_column(rows.column_names.index(name), rows.field(name), column)
            changed += count
    return rows, changed


def _texts_of(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Of a dictionary-encoded column, only the dictionary."""
    chunks = (chunk.dictionary if pa.types.is_dictionary(column.type) else chunk for chunk in column.chunks)
    return pa.chunked_array([chunk.cast(pa.string()) for chunk in chunks], pa.string())


def _suspects(table_name: str, columns: dict[str, pa.ChunkedArray]) -> dict[str, list[str]]:
    """Each column's distinct texts with a hint. They are searched as one array, as Arrow compiles the pattern anew
    for each array, and as bytes, for which it compiles faster."""
    together = pa.chunked_array([chunk for texts in columns.values() for chunk in texts.chunks], pa.string())
    has_hint = pc.match_substring_regex(together.combine_chunks().cast(pa.binary()), _HINTS)
    suspects, start = {}, 0
    for name, texts in columns.items():
        own, start = has_hint.slice(start, len(texts)), start + len(texts)
        if (table_name, name) in _PROCESS_NAMES:  # a command line need have no hint
            suspects[name] = texts.drop_null().unique().to_pylist()
        elif pc.any(own).as_py():
            suspects[name] = texts.filter(own).unique().to_pylist()
    return suspects


def _cleaned(text: str, is_process_name: bool) -> str:
    return from_string(commands.from_process_name(text) if is_process_name else text, [])


def _replaced(column: pa.ChunkedArray, replacements: dict[str, str]) -> tuple[pa.ChunkedArray, int]:
    """The column in the same type, and how many of its cells changed."""
    texts = column.cast(pa.string())
    positions = pc.index_in(texts, pa.array(list(replacements), pa.string()))
    new = pa.array(list(replacements.values()), pa.string()).take(positions)
    return pc.coalesce(new, texts).cast(column.type), len(new) - new.null_count
