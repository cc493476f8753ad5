"""Where in the program each piece of GPU work comes from."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tracewh.derive import frames
from tracewh.derive.ancestors import MIX, Ancestors
from tracewh.derive.captures import Captures
from tracewh.derive.dictionary import decode
from tracewh.derive.event_tables import PIECE_ROWS, EventTables, Piece, nullable
from tracewh.derive.nesting import SURROUNDING
from tracewh.derive.operator_models import OperatorModels
from tracewh.derive.timeline import INPUT_COLUMNS, KIND, NO_TIME, NONE
from tracewh.ingestors.base.encoded import texts_at

ONLY_ALLOCATES = re.compile(r"(?:aten::)?(?:_?(?:new_)?empty(?:_\w+)?|resize(?:_as)?_)")


class Place(NamedTuple):
    stack_id: int
    module: str | None
    source: frames.Source | None


class Origins:
    def __init__(self, tables: EventTables, captures: Captures) -> None:
        self._tables, self._captures, self._columns = tables, captures, tables.columns
        self._names, self._texts = tables.names, tables.timeline.inputs.values()
        self._ancestors = Ancestors(tables)
        self._models = OperatorModels(tables, self._ancestors)
        self._stacks: dict[str, int] = {}
        self._places: dict[int, Place] = {}

    def stacks(self) -> Iterator[Piece]:
        """Only once `rows` is used up."""
        stacks = iter(self._stacks.items())
        while part := list(itertools.islice(stacks, 2000)):
            yield {"stack_id": [number for _, number in part], "stack": [stack for stack, _ in part]}

    def rows(self) -> Iterator[Piece]:
        columns, timeline = self._columns, self._tables.timeline
        if not timeline.count(*SURROUNDING):
            return
        is_module = np.array(
            [name.startswith(("nn.Module: ", "{'Module'", '{"Module"')) for name in self._names] + [False]
        )
        for block in columns.blocks(min(columns.window, 4 * PIECE_ROWS)):
            work = np.flatnonzero(columns["issuer"][block] >= 0) + block.start
            yield from self._described("work", work, columns["issuer"][work])
            allocating = np.flatnonzero(columns["allocates"][block]) + block.start
            yield from self._described("allocation", allocating, allocating)
            modules = np.flatnonzero(is_module[columns["name"][block]] & timeline.is_host_range(block)) + block.start
            yield from self._described("module", modules, modules)
        yield from self._described("captured", self._captures.launches, self._captures.launches)

    def _described(self, role: str, rows: np.ndarray, issuers: np.ndarray) -> Iterator[Piece]:
        if not len(rows):
            return
        columns, innermost = self._columns, self._innermost(issuers)
        backward = self._backward(issuers, innermost)
        operators = self._tables.operators(self._owners(issuers) if role == "allocation" else issuers)
        yield {
            "event_id": rows,
            "role": decode(np.zeros(len(rows), np.int8), lambda _: role),
            "capture_id": nullable(self._captures.around(issuers) if role != "work" else np.full(len(rows), NONE)),
            "op_name": operators["op_name"],
            "op_event_id": operators["op_event_id"],
            **self._inputs(operators["op_event_id"].fill_null(NONE).to_numpy()),
            **self._placed(innermost, np.where(backward >= 0, columns["forward"][backward], NONE)),
            "is_backward": backward >= 0,
            **self._models.around(innermost if role in ("work", "captured") else np.full(len(rows), NONE)),
        }

    def _owners(self, allocations: np.ndarray) -> np.ndarray:
        """The innermost operator around each that does more than allocate, or else the outermost."""
        operators = self._tables.operators(allocations)["op_event_id"].fill_null(NONE).to_numpy()
        owners, is_found = np.where(operators >= 0, operators, allocations), np.zeros(len(allocations), bool)
        for pending, level in self._ancestors.levels(operators):
            is_next = ~is_found[pending] & (self._columns["kind"][level] == KIND[self._tables.operator])
            pending, level = pending[is_next], level[is_next]
            codes, inverse = np.unique(self._columns["name"][level], return_inverse=True)
            does_more = np.array(
                [not ONLY_ALLOCATES.fullmatch(self._ancestors.label(code)) for code in codes.tolist()], bool
            )
            owners[pending], is_found[pending] = level, does_more[inverse]
        return owners

    def _innermost(self, issuers: np.ndarray) -> np.ndarray:
        """The range around each call that began last. An issuer that is a range is its own."""
        columns = self._columns
        around = np.array([columns[kind][issuers] for kind in SURROUNDING])
        start = np.where(around >= 0, columns["start"][around], NO_TIME)
        latest = around[start.argmax(axis=0), np.arange(len(issuers))]
        return np.where(columns["kind"][issuers] <= KIND["operator"], issuers, latest)

    def _backward(self, issuers: np.ndarray, innermost: np.ndarray) -> np.ndarray:
        found = self._columns["backward"][issuers].astype(np.int64)
        # Only calls and numbered operators know theirs. A module that runs again lies within one.
        for pending, level in self._ancestors.levels(np.where((found < 0) & (issuers == innermost), issuers, NONE)):
            found[pending] = np.maximum(found[pending], self._columns["backward"][level])
        return found

    def _inputs(self, operators: np.ndarray) -> Piece:
        codes = (np.where(operators >= 0, self._columns[name][operators], NONE) for name in INPUT_COLUMNS[:2])
        return {name: decode(own, self._texts.__getitem__) for name, own in zip(INPUT_COLUMNS, codes)}

    def _placed(self, innermost: np.ndarray, forward: np.ndarray) -> Piece:
        keys, first, inverse = np.unique(
            self._ancestors.hashes(innermost) * MIX + self._ancestors.hashes(forward),
            return_index=True,
            return_inverse=True,
        )
        # Stacks are numbered in the order of the rows. That of the hashes differs from one process to the next.
        order = np.argsort(first)
        for key, own, origin in zip(*(a[order].tolist() for a in (keys, innermost[first], forward[first]))):
            if key not in self._places:
                self._places[key] = self._place(own, origin)
        places = [self._places[key] for key in keys.tolist()]
        sources = [place.source or (None, None, None) for place in places]
        return {
            "stack_id": np.array([place.stack_id for place in places])[inverse],
            "module": texts_at([place.module for place in places], inverse),
            "file": texts_at([source[0] for source in sources], inverse),
            "line": pa.array([source[1] for source in sources], pa.int32()).take(inverse),
            "function": texts_at([source[2] for source in sources], inverse),
        }

    def _chain(self, row: int) -> list[str]:
        name = self._columns["name"]
        return [self._ancestors.label(name.item(around)) for around in reversed(self._ancestors.outwards(row))]

    def _place(self, innermost: int, forward: int) -> Place:
        own, origin = self._chain(innermost), self._chain(forward)
        if not origin:
            return self._numbered(own, frames.modules(own), frames.source(own))
        # Where autograd runs on the caller's thread, the frames around its own say nothing of the model.
        own = own[next((i for i, text in enumerate(own) if text.startswith("autograd::engine")), 0) :]
        path = frames.grafted(frames.modules(own), frames.modules(origin))
        return self._numbered([*origin, frames.BACKWARD, *own], path, frames.source(own) or frames.source(origin))

    def _numbered(self, stack: list[str], modules: list[str], source: frames.Source | None) -> Place:
        stack_id = self._stacks.setdefault(frames.folded(stack), len(self._stacks))
        return Place(stack_id, "/".join(modules) or None, source)
