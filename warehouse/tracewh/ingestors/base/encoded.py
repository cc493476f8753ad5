"""Columns of few distinct values, from each row's position among them. A position of `NONE` is NULL."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NONE = -1
PLAIN = pa.string()
TEXT = pa.dictionary(pa.int32(), PLAIN)


def with_nulls(numbers: np.ndarray, is_null: np.ndarray) -> pa.Array:
    """Like `pa.array(numbers, mask=is_null)`, which takes three times as long."""
    buffers = np.packbits(~is_null, bitorder="little"), np.ascontiguousarray(numbers)
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), list(map(pa.py_buffer, buffers)))


def texts_at(texts: Iterable[str | None], positions: np.ndarray) -> pa.DictionaryArray:
    """Its dictionary has each text once, and no NULL."""
    places: dict[str, int] = {}
    codes = [NONE if text is None else places.setdefault(text, len(places)) for text in texts]
    if not places:
        return pa.nulls(len(positions), TEXT)
    indices = np.array([*codes, NONE], np.int32).take(positions)
    values = pa.array(list(places), pa.string())
    return pa.DictionaryArray.from_arrays(with_nulls(indices, indices == NONE), values, safe=False)


def values_at(values: list[Any], kind: pa.DataType, positions: np.ndarray) -> pa.Array:
    """Text is dictionary-encoded."""
    if kind == pa.string():
        return texts_at(values, positions)
    if not values:
        return pa.nulls(len(positions), kind)
    return pa.array(values, kind).take(with_nulls(positions, positions == NONE))


def for_each(column: pa.Array | pa.ChunkedArray, function: Callable[[Any], Any], kind: pa.DataType = PLAIN) -> pa.Array:
    """`function` of each row, called once for each distinct value, NULL among them."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    encoded = column.dictionary_encode()
    values = [*encoded.dictionary.to_pylist(), *[None] * bool(encoded.null_count)]
    return pa.array(map(function, values), kind).take(encoded.indices.fill_null(len(encoded.dictionary)))


def json_strings(texts: pa.Array) -> pa.Array:
    """Each text in quotes, and NULL for NULL."""
    awkward = pc.if_else(pc.match_substring_regex(texts, r'["\\\x00-\x1f]'), texts, None)
    escaped = for_each(awkward, lambda text: text and msgspec.json.encode(text).decode())
    return pc.coalesce(escaped, pc.binary_join_element_wise('"', texts, '"', ""))
