"""The rows of `_slices`: each GPU's time, cut wherever work, a step or a claim starts or ends.

All lanes are laid end to end on one axis, and swept once. A slice's state is the first activity that covers it. Its
cause is the first of `slice_causes` that fits that state and claims it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tracewh.arrays import begins
from tracewh.build.inputs import COMMUNICATION, COMPUTE, COPY, IDLE, STATES, Columns, Rows, fetch, sql
from tracewh.derive.intervals import Sweep, uncovered_starts
from tracewh.store.connection import Connection

AXIS_NS = 1 << 61
ROWS_AT_ONCE = 250_000


def slices(connection: Connection) -> Iterator[Rows]:
    connection.execute(sql("slices_windows"))
    table = connection.sql("FROM lane_windows ORDER BY lane, start").to_arrow_table().combine_chunks()
    if not len(table):
        return
    causes = connection.execute("SELECT precedence, state, cause FROM slice_causes ORDER BY precedence").fetchall()
    windows = {name: table[name].to_numpy() for name in ("lane", "trace", "start", "end")}
    work, claims = fetch(connection, "slices_work"), fetch(connection, "slices_claims")
    pids = table["pid"].chunk(0).dictionary_encode()
    for axis in _axes(windows):
        found = _swept(axis, windows, work, claims, causes)
        for low in range(0, len(found["window"]), ROWS_AT_ONCE):
            part = {name: values[low : low + ROWS_AT_ONCE] for name, values in found.items()}
            columns = {name: table[name].take(part["window"]) for name in ("rank", "device", "step")} | {
                "pid": pids.take(part["window"]),
                "state": pa.DictionaryArray.from_arrays(part["state"], STATES),
                "cause": pa.DictionaryArray.from_arrays(part["cause"], [cause for _, _, cause in causes]),
                "start_ns": part["start"],
                "duration_ns": part["length"],
                "uncut_ns": pa.array(part["uncut"], mask=part["uncut"] == 0),
                "gap_start_ns": pa.array(part["gap_start"], mask=part["state"] != IDLE),
            }
            yield Rows(windows["trace"][part["window"]], pa.table(columns))


class _Axis:
    """Some lanes, each from the start of its first window to the end of its last."""

    def __init__(self, low: np.ndarray, high: np.ndarray, is_on_it: np.ndarray) -> None:
        self._low, self._high, self._is_on_it = low, high, is_on_it
        lengths = np.where(is_on_it, high - low + 1, 0)
        self.shift = np.cumsum(lengths) - lengths - low
        """What is added to each lane's times."""

    def placed(self, stretches: Columns) -> Columns:
        """Those of its lanes, with their times on the axis, and their `row` among all."""
        row = np.flatnonzero(self._is_on_it[stretches["lane"]])
        found = {name: values[row] for name, values in stretches.items()} | {"row": row}
        lane = found["lane"]
        for edge in ("start", "end"):
            found[edge] = np.clip(found[edge], self._low[lane], self._high[lane]) + self.shift[lane]
        return found


def _axes(windows: Columns) -> Iterator[_Axis]:
    """One, unless the lanes together last for many decades, as they do with absurd times."""
    is_first = begins(windows["lane"])
    low, high = windows["start"][is_first], windows["end"][np.roll(is_first, -1)]
    axis = np.cumsum(high - low + 1.0) // AXIS_NS
    return (_Axis(low, high, axis == number) for number in np.unique(axis))


def _swept(
    axis: _Axis, windows: Columns, work: Columns, claims: Columns, causes: list[tuple[int, str, str]]
) -> Columns:
    windows, work, claims = axis.placed(windows), axis.placed(work), _apart(axis.placed(claims))
    own_edges = [stretches[edge] for stretches in (windows, work) for edge in ("start", "end")]
    sweep = Sweep(*own_edges, claims["start"], claims["end"])
    state = np.full(len(sweep), IDLE, np.int8)
    for activity in (COPY, COMMUNICATION, COMPUTE):
        is_own = work["state"] == activity
        state[sweep.is_covered_by(work["start"][is_own], work["end"][is_own])] = activity
    kept = np.flatnonzero(sweep.is_covered_by(windows["start"], windows["end"]))
    cause, state = _causes(sweep, state, claims, causes)[kept], state[kept]
    start, length = sweep.cuts[kept], np.diff(sweep.cuts)[kept]
    window = windows["start"].searchsorted(start, "right") - 1
    shift = axis.shift[windows["lane"]][window]
    uncut, firsts = np.zeros_like(length), np.flatnonzero(sweep.is_cut_by(*own_edges)[kept])
    uncut[firsts] = np.add.reduceat(length, firsts)
    follows_at_once = np.append(False, np.diff(kept) == 1) & ~begins(state)
    return {
        "window": windows["row"][window],
        "state": state,
        "cause": cause,
        "start": start - shift,
        "length": length,
        "uncut": uncut,
        "gap_start": np.maximum.accumulate(np.where(follows_at_once, 0, start)) - shift,
    }


def _apart(claims: Columns) -> Columns:
    """The claims of each cause, cut so as not to overlap."""
    order = np.lexsort((-claims["end"], claims["start"], claims["precedence"]))
    precedence, end = claims["precedence"][order], claims["end"][order]
    start = uncovered_starts(precedence, claims["start"][order], end)
    return {"precedence": precedence[start < end], "start": start[start < end], "end": end[start < end]}


def _causes(sweep: Sweep, state: np.ndarray, claims: Columns, causes: list[tuple[int, str, str]]) -> np.ndarray:
    """Of each slice, as a place in `causes`. The last cause of each state takes what no other claims."""
    fallbacks = {own_state: place for place, (_, own_state, _) in enumerate(causes)}
    found = np.array([fallbacks[name] for name in STATES], np.int8)[state]
    for place, (precedence, own_state, _) in reversed(list(enumerate(causes))):
        if (is_own := claims["precedence"] == precedence).any():
            is_claimed = sweep.is_covered_by(claims["start"][is_own], claims["end"][is_own])
            found[is_claimed & (state == STATES.index(own_state))] = place
    return found
