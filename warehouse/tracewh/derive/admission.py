"""Check and clean the rows that an ingestor yields. No batch depends on another, so threads can do this."""

from __future__ import annotations

from dataclasses import dataclass

import pyarrow as pa

from tracewh.derive import secrets
from tracewh.ingestors.base import facts
from tracewh.ingestors.base.api import Item, Note, Rows, TraceInfo


@dataclass(frozen=True)
class Admitted:
    """Rows in their declared types, and without secrets."""

    table: str
    batch: pa.Table
    cleaned_cells: int


def admit(item: Item) -> Admitted | Note | TraceInfo:
    """Only rows are changed."""
    return admit_rows(item) if isinstance(item, Rows) else item


def admit_rows(rows: Rows) -> Admitted:
    if not rows.batch.num_rows:
        return Admitted(rows.table, rows.batch, 0)
    batch = facts.checked(rows.table, rows.batch)
    if rows.table == "timeline":
        batch = pa.table({name: _encoded(name, column) for name, column in zip(batch.column_names, batch.columns)})
    return Admitted(rows.table, *secrets.from_facts(rows.table, batch))


def _encoded(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Texts other than args repeat. In a dictionary, each is searched for secrets and given its code only once."""
    return column.combine_chunks().dictionary_encode() if column.type == pa.string() and name != "args" else column
