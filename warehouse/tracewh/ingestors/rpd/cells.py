"""SQLite lets any column hold any type, and the tracer writes '' for what it does not know."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tracewh.ingestors.base.numbers import integer
from tracewh.limits import MAX_TIME_NS
from tracewh.sources.sqlite_columns import Reading
from tracewh.sources.sqlite_table import TEXT, Table, text

INT32 = 1 << 31


def whole(value: Any, bound: int = 1 << 63) -> int | None:
    number = value if type(value) is int else integer(value)
    return number if number is not None and 0 <= number < bound else None


def identifier(value: Any) -> str | None:
    """7100 and 7100.0 are the same process."""
    number = value if type(value) is int else integer(value)
    return text(value if number is None else number)


def moment(value: Any) -> int | None:
    return whole(value, MAX_TIME_NS)


WHOLE = Reading(pa.int64(), whole)
TIMES = {"start": WHOLE, "end": WHOLE}


def below(numbers: pa.ChunkedArray, bound: int = 1 << 63) -> pa.ChunkedArray:
    """`whole` of a column."""
    return pc.if_else(pc.and_(pc.greater_equal(numbers, 0), pc.less_equal(numbers, bound - 1)), numbers, None)


def times(rows: pa.Table) -> dict[str, pa.ChunkedArray]:
    start, end = below(rows["start"], MAX_TIME_NS), below(rows["end"], MAX_TIME_NS)
    # A start of 0 was lost, unless the clock starts there too. The end would pass for a duration of days.
    is_known = pc.or_(pc.greater(start, 0), pc.less(end, 10**9))
    return {"start_ns": start, "duration_ns": pc.if_else(is_known, pc.subtract(end, start), None)}


def strings(table: Table, ids: pa.ChunkedArray) -> pa.Array:
    """'' for an id that the table lacks."""
    return table.at("id", ids, {"string": TEXT})["string"].combine_chunks().cast(pa.string()).fill_null("")


def unless_empty(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), None, texts)
