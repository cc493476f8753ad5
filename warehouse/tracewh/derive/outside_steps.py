"""Hold inferred steps against wall time: what lies before and after them, and whether they are only layers."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from tracewh.derive.timeline import KIND, Timeline, is_kind
from tracewh.derive.work import Work

FORWARD_CALL = re.compile(r"nn\.Module: |(?:.*[ .:_])?forward(?:[ _]pass)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Outside:
    """Of one process, from its first event to the end of its last work."""

    before_ns: int
    after_ns: int
    steps_share: float
    longest_call: str | None
    """The longest runtime call before the steps, if it takes a tenth of that time or more."""
    longest_call_ns: int


def outside_of(timeline: Timeline, work: Work, cuts: np.ndarray, times: np.ndarray) -> Outside:
    """The steps hold the work between these cuts, and begin and end at these times."""
    columns = timeline.columns
    first, start = timeline.first_time(work.process), int(times[0])
    ends = columns["start"][work.rows] + work.duration
    end = max(int(times[-1]), int(ends[: cuts[-1]].max()))
    before_ns, after_ns = max(start - first, 0), max(int(ends.max()) - end, 0)

    def is_earlier_call(rows: slice) -> np.ndarray:
        is_own_call = (columns["kind"][rows] == KIND["runtime_call"]) & (columns["process"][rows] == work.process)
        return is_own_call & timeline.is_timed(rows) & (columns["start"][rows] < start) & (columns["name"][rows] >= 0)

    name, longest_ns = None, 0
    if len(calls := columns.select(is_earlier_call)):
        longest = calls[columns["duration"][calls].argmax()]
        if columns["duration"][longest] >= before_ns / 10:
            name, longest_ns = timeline.names.values()[columns["name"][longest]], int(columns["duration"][longest])
    return Outside(before_ns, after_ns, (end - start) / max(before_ns + end - start + after_ns, 1), name, longest_ns)


def lies_in_one_forward_call(timeline: Timeline, work: Work, cuts: np.ndarray) -> bool:
    """Whether one call of a module, or one range named forward, issues all the work between these cuts."""
    columns, first, last = timeline.columns, work.start[cuts[0]], work.start[cuts[-1] - 1]

    def holds_all(rows: slice) -> np.ndarray:
        is_own = is_kind(columns["kind"][rows], "annotation", "python") & (columns["process"][rows] == work.process)
        start = columns["start"][rows]
        return is_own & timeline.is_timed(rows) & (start <= first) & (start + columns["duration"][rows] >= last)

    names = timeline.names.values()
    codes = columns["name"][columns.select(holds_all)].tolist()
    return any(FORWARD_CALL.match(names[code]) for code in codes if code >= 0)


def has_head_and_tail(timeline: Timeline, work: Work, cuts: np.ndarray) -> bool:
    """Whether kernels that no period has come before and after, as a model's input and output do around its layers."""
    names = timeline.columns["name"][work.rows]
    is_foreign = ~np.isin(names, names[cuts[0] : cuts[-1]])
    return bool(is_foreign[: cuts[0]].any() and is_foreign[cuts[-1] :].any())
