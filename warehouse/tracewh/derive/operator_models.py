"""Which operator's model stands for each piece of GPU work, and the FLOP and bytes that it gives."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tracewh.derive import models, recomputation
from tracewh.derive.ancestors import MIX, Ancestors
from tracewh.derive.dictionary import decode
from tracewh.derive.event_tables import EventTables, Piece, nullable
from tracewh.derive.models import experts
from tracewh.derive.models.inputs import Inputs, Model, Paged
from tracewh.derive.timeline import INPUT_COLUMNS, KIND, NONE
from tracewh.names import without_suffix

PRODUCT = 2
"""The rank of a matrix product. One around another only wraps it, so there the inner one counts."""


class OperatorModels:
    def __init__(self, tables: EventTables, ancestors: Ancestors) -> None:
        self._tables, self._ancestors, self._columns = tables, ancestors, tables.columns
        self._names, self._texts = tables.names, tables.timeline.inputs.values()

    def around(self, innermost: np.ndarray) -> Piece:
        """Of the operators around the launch, the one whose model ranks highest; of equals, the outermost."""
        chosen, which, rank = (np.full(len(innermost), NONE) for _ in range(3))
        found: list[tuple[str, str, Model]] = []
        for pending, level in self._ancestors.levels(innermost if self._texts else innermost[:0]):
            has_inputs = (self._columns["input_dims"][level] >= 0) & ~np.isin(level, self._wrappers)
            pending, level = pending[has_inputs], level[has_inputs]
            codes, ranks = self._models_of(level, found)
            is_better = (codes >= 0) & (ranks >= rank[pending] + (ranks == PRODUCT))
            better = pending[is_better]
            chosen[better], which[better], rank[better] = level[is_better], codes[is_better], ranks[is_better]
        taken = nullable(which)
        figures = {name: [getattr(model, name) for *_, model in found] for name in ("flop", "bytes")}
        for name in ("least_bytes", "most_bytes"):
            figures[f"model_{name}"] = [getattr(model, name) for *_, model in found]
        for name in Paged._fields:
            figures[f"model_{name}"] = [getattr(model.paged, name) for *_, model in found]
        return {
            "model_event_id": nullable(chosen),
            "model_name": decode(which, lambda code: found[code][0]),
            "model_dims": decode(which, lambda code: found[code][1]),
            **{name: decode(which, _field(found, name)) for name in ("family", "dtype", "precision")},
            **{name: pa.array(values, pa.float64()).take(taken) for name, values in figures.items()},
            "is_misaligned": pa.array([model.is_misaligned for *_, model in found], pa.bool_()).take(taken),
            "is_recomputed": self._recomputed(np.where(rank >= PRODUCT, chosen, NONE)),
        }

    @functools.cached_property
    def _wrappers(self) -> np.ndarray:
        """Operators that leave their arithmetic to one inside: a product around another, or any around its namesake.

        Under autocast, the outer one has the types before the cast, and launches only the casts.
        """
        columns, wrappers = self._columns, [np.zeros(0, np.int64)]
        for block in columns.blocks(columns.window):
            rows = np.flatnonzero(columns["input_dims"][block] >= 0) + block.start
            rows = rows[self._is_single_operation(rows)]
            _, ranks = self._models_of(rows, [])
            inner, ranks = rows[ranks >= PRODUCT], ranks[ranks >= PRODUCT]
            for pending, level in self._ancestors.levels(columns["parent"][inner]):
                may_wrap = (columns["input_dims"][level] >= 0) & self._is_single_operation(level)
                pending, level = pending[may_wrap], level[may_wrap]
                are_products = (ranks[pending] == PRODUCT) & (self._models_of(level, [])[1] == PRODUCT)
                wrappers.append(level[are_products | (columns["name"][level] == columns["name"][inner[pending]])])
        return np.unique(np.concatenate(wrappers))

    def _is_single_operation(self, rows: np.ndarray) -> np.ndarray:
        codes, inverse = np.unique(self._columns["name"][rows], return_inverse=True)
        return np.array([models.is_single_operation(self._ancestors.label(code)) for code in codes.tolist()], bool)[
            inverse
        ]

    def _recomputed(self, operators: np.ndarray) -> np.ndarray:
        distinct, inverse = np.unique(operators, return_inverse=True)
        # Operators with the same ranges around them are judged once. Whether those are numbered is part of that.
        keys = self._ancestors.hashes(distinct)
        for pending, level in self._ancestors.levels(distinct):
            keys[pending] = (keys[pending] + (self._columns["sequence"][level] >= 0)) * MIX
        _, first, alike = np.unique(keys, return_index=True, return_inverse=True)
        verdicts = [recomputation.is_recomputed(self._ranges(row)) for row in distinct[first].tolist()]
        return np.array(verdicts, bool)[alike][inverse]

    def _ranges(self, row: int) -> Iterator[recomputation.Range]:
        name, kind, sequence = (self._columns[column] for column in ("name", "kind", "sequence"))
        for around in self._ancestors.outwards(row):
            is_operator = kind.item(around) == KIND[self._tables.operator]
            yield recomputation.Range(self._ancestors.label(name.item(around)), is_operator, sequence.item(around) >= 0)

    def _models_of(self, rows: np.ndarray, found: list[tuple[str, str, Model]]) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position in `found`, which grows, and how much its model tells."""
        parts = [self._columns[name][rows] for name in ("name", *INPUT_COLUMNS)]
        keys = np.zeros(len(rows), np.uint64)
        for part in parts:
            keys = (keys + part.astype(np.uint64)) * MIX
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        codes, ranks = np.full(len(first), NONE), np.full(len(first), NONE)
        for position, (code, *inputs) in enumerate(zip(*(part[first].tolist() for part in parts))):
            name = without_suffix(self._names[code]) if code >= 0 else ""
            model = models.model_of(name, *(self._text(i) for i in inputs)) if models.formula_of(name) else None
            if experts.LAYER.fullmatch(name):
                model = self._layer_of_experts(int(rows[first[position]]))
            if model:
                codes[position], ranks[position] = len(found), _rank(model)
                found.append((name, self._texts[inputs[0]], model))
        return codes[inverse], ranks[inverse]

    def _layer_of_experts(self, row: int) -> Model | None:
        """None if an operator inside it has the experts' model itself."""
        columns = self._columns
        start, end = columns["start"][row], columns["start"][row] + columns["duration"][row]

        def is_inside(rows: slice) -> np.ndarray:
            is_own = (columns["process"][rows] == columns["process"][row]) & (columns["input_dims"][rows] >= 0)
            return is_own & (columns["start"][rows] > start) & (columns["start"][rows] < end)

        own, *inside = (self._inputs_of(one) for one in (row, *columns.select(is_inside).tolist()))
        known = [inputs for inputs in inside if inputs]
        if not own or any(pattern.fullmatch(one.name) for one in known for pattern, _ in experts.FORMULAS):
            return None
        return experts.layer(own, known)

    def _inputs_of(self, row: int) -> Inputs | None:
        code, *inputs = (self._columns[name].item(row) for name in ("name", *INPUT_COLUMNS))
        return Inputs.parsed(without_suffix(self._names[code]) if code >= 0 else "", *map(self._text, inputs))

    def _text(self, code: int) -> Any:
        return self._texts[code] if code >= 0 else None


def _rank(model: Model) -> int:
    if model.paged.bytes_per_token:
        return PRODUCT
    if not model.is_arithmetic or not model.flop:
        return int(model.is_arithmetic)
    return PRODUCT if model.family == "matmul" else PRODUCT + 1


def _field(found: list[tuple[str, str, Model]], name: str) -> Any:
    return lambda code: getattr(found[code][2], name)
