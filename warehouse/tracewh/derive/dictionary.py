"""Text as small integers while deriving, and as text again when writing."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from tracewh.ingestors.base.encoded import texts_at, with_nulls

NO_CODE = -1


class Dictionary:
    def __init__(self) -> None:
        self.codes: dict[str, int] = {}

    def encode(self, texts: pa.Array | pa.ChunkedArray | None, length: int) -> np.ndarray:
        if texts is None or texts.null_count == length:
            return np.full(length, NO_CODE, np.int32)
        texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
        encoded = texts if pa.types.is_dictionary(texts.type) else texts.dictionary_encode()
        values = encoded.dictionary.cast(pa.string()).to_pylist()
        codes = [NO_CODE if value is None else self.codes.setdefault(value, len(self.codes)) for value in values]
        return np.array([*codes, NO_CODE], np.int32)[encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy()]

    def per_code(self, function: Callable[[str], Any], dtype: type, for_null: Any) -> np.ndarray:
        """An array to index with codes, `NO_CODE` included."""
        return np.array([*map(function, self.codes), for_null], dtype)

    def values(self) -> list[str]:
        return list(self.codes)


class Texts:
    """The text of every code, for columns that may have very many of them."""

    def __init__(self, texts: Iterable[str]) -> None:
        distinct = pa.array(list(texts), pa.string()).dictionary_encode()
        self._places = np.append(distinct.indices.to_numpy(), NO_CODE)
        self._texts = distinct.dictionary

    def decode(self, codes: np.ndarray) -> pa.Array:
        used, positions = _used(self._places.take(codes))
        return pa.DictionaryArray.from_arrays(with_nulls(positions, positions < 0), self._texts.take(used), safe=False)


def decode(codes: np.ndarray, values: Callable[[int], str | None]) -> pa.Array:
    """A dictionary-encoded column that holds only the values that it uses."""
    used, positions = _used(codes)
    return texts_at(map(values, used.tolist()), positions)


def _used(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct codes, and each row's position among them."""
    shifted = codes.astype(np.intp) + 1
    used = np.flatnonzero(counts := np.bincount(shifted, minlength=1)[1:])
    positions = np.full(len(counts) + 1, NO_CODE, np.int32)
    positions[used + 1] = np.arange(len(used))
    return used, positions.take(shifted)


@functools.lru_cache(maxsize=1 << 14)
def name_id(name: str) -> int:
    """Part of the format: the first 8 bytes of SHA-256 of the UTF-8 text, as a signed little-endian number."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "little", signed=True)
