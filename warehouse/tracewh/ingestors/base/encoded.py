"""Columns of few distinct values, from each row's position among them. A position of `NONE` is NULL."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

NONE = -1
TEXT = pa.dictionary(pa.int32(), pa.string())


def texts_at(texts: Iterable[str | None], positions: np.ndarray) -> pa.DictionaryArray:
    """Its dictionary has each text once, and no NULL."""
    places: dict[str, int] = {}
    codes = [NONE if text is None else places.setdefault(text, len(places)) for text in texts]
    if not places:
        return pa.nulls(len(positions), TEXT)
    indices = np.array([*codes, NONE], np.int32).take(positions)
    values = pa.array(list(places), pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(indices, mask=indices == NONE), values, safe=False)


def values_at(values: list[Any], kind: pa.DataType, positions: np.ndarray) -> pa.Array:
    """Text is dictionary-encoded."""
    if kind == pa.string():
        return texts_at(values, positions)
    if not values:
        return pa.nulls(len(positions), kind)
    return pa.array(values, kind).take(pa.array(positions, mask=positions == NONE))
