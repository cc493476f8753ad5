"""Which host event contains which: parents, self time, and what surrounds each runtime call."""

from __future__ import annotations

import re
from functools import partial

import numpy as np

from tracewh import native
from tracewh.derive.timeline import KIND, NONE, Timeline

BACKWARD = re.compile(r"^autograd::engine::evaluate_function|Backward\w*(?:$|,)")
SURROUNDING = ("operator", "annotation", "python")
VECTOR_ROUNDS = 50


def nest(timeline: Timeline) -> None:
    """Add the columns parent, covered (by children), and for calls and allocations `SURROUNDING` and backward."""
    columns = timeline.columns
    for name in ("parent", "backward", *SURROUNDING):
        columns.add(name, np.int32, NONE)
    columns.add("covered", np.int64, 0)
    is_backward = timeline.names.per_code(lambda name: bool(BACKWARD.search(name)), bool, False)
    for low, high in columns.ranges("start", timeline.is_host_range):
        # Ranges still open from earlier windows take part again, as parents and siblings.
        window = _Window(timeline, columns.select(partial(_overlaps, timeline, low, high)), low)
        window.link_parents()
        window.link_surroundings(is_backward)


def containers(thread: np.ndarray, end: np.ndarray) -> np.ndarray:
    """For ranges sorted by thread, start and falling end: the position of the innermost around each."""
    parent = np.arange(-1, len(end) - 1)
    if library := native.library():
        given = [np.ascontiguousarray(column, np.int64) for column in (thread, end)]
        library.find_containers(*native.arguments(len(end), *given, parent))
        return parent
    parent[1:][thread[1:] != thread[:-1]] = NONE
    unsettled = np.flatnonzero((parent >= 0) & (end[parent] < end))
    for _ in range(VECTOR_ROUNDS):
        if not len(unsettled):
            return parent
        # Whatever lies between a range and its candidate ends too early, so the candidate's is next.
        candidates = parent[parent[unsettled]]
        parent[unsettled] = candidates
        unsettled = unsettled[(candidates >= 0) & (end[candidates] < end[unsettled])]
    for position in unsettled.tolist():
        candidate = parent[position]
        while candidate >= 0 and end[candidate] < end[position]:
            candidate = parent[candidate]
        parent[position] = candidate
    return parent


def _past(around: np.ndarray, holds_nothing: np.ndarray) -> np.ndarray:
    """Where a container is one of these, the next one around it."""
    skipped = np.append(holds_nothing, False)
    while len(nested := np.flatnonzero(skipped[around])):
        around[nested] = around[around[nested]]
    return around


def _overlaps(timeline: Timeline, low: int, high: int, rows: slice) -> np.ndarray:
    start = timeline.columns["start"][rows]
    takes_part = timeline.is_host_range(rows) | (timeline.columns["allocates"][rows] & timeline.is_timed(rows))
    return takes_part & (start < high) & (start + timeline.columns["duration"][rows] >= low)


class _Window:
    def __init__(self, timeline: Timeline, rows: np.ndarray, low: int) -> None:
        self.columns = columns = timeline.columns
        start, kind = columns["start"][rows], columns["kind"][rows]
        end = start + columns["duration"][rows]
        thread = columns["process"][rows].astype(np.int64) << 32 | (columns["tid"][rows] + 1)
        order = _nesting_order(thread, start, end, kind)
        self.rows, self.thread, self.start, self.end, self.kind = (a[order] for a in (rows, thread, start, end, kind))
        self.is_new = self.start >= low

    def link_parents(self) -> None:
        parent = _past(containers(self.thread, self.end), self.kind == KIND["instant"])
        children = np.flatnonzero(parent >= 0)
        children = children[np.argsort(parent[children], kind="stable")]
        parent, start, end = parent[children], self.start[children], self.end[children]
        # Siblings can overlap, and then the overlap counts once.
        start[1:] = np.where(parent[1:] == parent[:-1], np.maximum(start[1:], end[:-1]), start[1:])
        new = self.is_new[children]
        self.columns["parent"][self.rows[children[new]]] = self.rows[parent[new]]
        np.add.at(self.columns["covered"], self.rows[parent[new]], (end - start)[new])

    def link_surroundings(self, is_backward: np.ndarray) -> None:
        calls = (self.kind == KIND["runtime_call"]) | self.columns["allocates"][self.rows]
        for kind in SURROUNDING:
            self._link(kind, self.kind == KIND[kind], calls)
        numbered = self.columns["sequence"][self.rows] >= 0
        backward = numbered & is_backward[self.columns["name"][self.rows]]
        # The outermost: a backward pass that runs inside another numbers its operators apart.
        outermost = np.zeros_like(backward)
        outermost[backward] = containers(self.thread[backward], self.end[backward]) < 0
        self._link("backward", outermost, (calls | numbered) & ~outermost)
        own = self.rows[outermost & self.is_new]
        self.columns["backward"][own] = own

    def _link(self, column: str, outer: np.ndarray, inner: np.ndarray) -> None:
        """Nested apart from the other kinds, as those may overlap these without containing them."""
        if not outer.any() or not inner.any():
            return
        members = np.flatnonzero(outer | inner)
        # A launch is in the range in which it begins. Another clock may have timed it, and let it end later.
        is_call = self.kind[members] == KIND["runtime_call"]
        end = np.where(is_call, np.minimum(self.end[members], self.start[members] + 1), self.end[members])
        around = _past(containers(self.thread[members], end), inner[members])
        found = inner[members] & (around >= 0) & self.is_new[members]
        self.columns[column][self.rows[members[found]]] = self.rows[members[around[found]]]


def _nesting_order(thread: np.ndarray, start: np.ndarray, end: np.ndarray, kind: np.ndarray) -> np.ndarray:
    """By thread, start, falling end and kind. Few ranges share a start, so only those are sorted in full."""
    order = np.lexsort((start, thread))
    thread, start = thread[order], start[order]
    same = (thread[1:] == thread[:-1]) & (start[1:] == start[:-1])
    tied = np.flatnonzero(np.append(same, False)[: len(order)] | np.append(False, same)[: len(order)])
    rows = order[tied]
    order[tied] = rows[np.lexsort((kind[rows], -end[rows], start[tied], thread[tied]))]
    return order
