"""A batch of events while columns are read from their args. Whatever is odd there becomes NULL, and stays in args."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
import numpy as np
import pyarrow as pa

from tracewh.ingestors.base.chrome_events import Record, as_dict
from tracewh.ingestors.base.encoded import values_at, with_nulls
from tracewh.ingestors.base.facts import TIMELINE
from tracewh.ingestors.chrome.kinds import is_kind, matching
from tracewh.ingestors.chrome.scanning import NONE, Values


class Batch:
    """Its columns are as long as it is, though most have values in some rows only."""

    def __init__(
        self,
        kinds: np.ndarray,
        names: pa.DictionaryArray,
        categories: pa.DictionaryArray,
        args: pa.Array,
        values: dict[str, Values],
    ) -> None:
        self.kinds, self.names, self.categories, self.args, self.values = kinds, names, categories, args, values
        self.columns: dict[str, pa.Array] = {}

    def is_kind(self, *kinds: str) -> np.ndarray:
        return is_kind(self.kinds, *kinds)

    def is_named(self, pattern: str, *kinds: str) -> np.ndarray:
        return matching(self.names, pattern) & self.is_kind(*kinds)

    def described(self, chosen: np.ndarray) -> dict[int, tuple[str, Record]]:
        """The name and all the args of a few rows."""
        if not len(rows := np.flatnonzero(chosen)):
            return {}
        names, args = self.names.take(rows).to_pylist(), self.args.take(rows).cast(pa.binary()).to_pylist()
        return {r: (name or "", as_dict(msgspec.Raw(text or b""))) for r, name, text in zip(rows.tolist(), names, args)}

    def integers(self, name: str, numbers: np.ndarray, chosen: np.ndarray) -> None:
        if (is_given := chosen & (numbers != NONE)).any():
            self.columns[name] = with_nulls(numbers, ~is_given).cast(TIMELINE[name])

    def put(self, name: str, values: pa.Array) -> None:
        if values.null_count < len(values):
            self.columns[name] = values

    def records(self, records: dict[int, Record]) -> None:
        """By row. Their values have their columns' types."""
        positions = np.full(len(self.kinds), NONE)
        positions[list(records)] = np.arange(len(records))
        self.spread(list(records.values()), positions)

    def spread(self, records: Sequence[Record], positions: np.ndarray) -> None:
        """Each row has the record at its position, or none."""
        for name in dict.fromkeys(name for record in records for name in record):
            self.columns[name] = values_at([record.get(name) for record in records], TIMELINE[name], positions)
