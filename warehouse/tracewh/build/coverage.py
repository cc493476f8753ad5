"""The rows of `_coverage`: what each piece of GPU work adds to the busy time of its GPU, its step and its launch."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tracewh.arrays import begins
from tracewh.build.inputs import COMMUNICATION, COMPUTE, COPY, Rows, fetch
from tracewh.derive import intervals
from tracewh.store.connection import Connection


def coverage(connection: Connection) -> Iterator[Rows]:
    work = fetch(connection, "coverage_work")
    order = np.lexsort((work["event_id"], work["start"], work["device"], work["trace"]))
    work = {name: values[order] for name, values in work.items()}
    start, end, activity = work["start"], work["end"], work["activity"]
    gpu = np.cumsum(begins(work["trace"], work["device"]))

    def among(is_chosen: np.ndarray, measure: intervals.Measure) -> np.ndarray:
        found = np.zeros(len(start), np.int64)
        found[is_chosen] = measure(gpu[is_chosen], start[is_chosen], end[is_chosen])
        return found

    by_step = np.lexsort((work["step"], work["process"], gpu))
    step = np.cumsum(begins(gpu[by_step], work["process"][by_step], work["step"][by_step]))
    by_launch = np.lexsort((work["event_id"], start, work["call"], work["trace"]))
    is_first_of_launch = begins(work["trace"][by_launch], work["call"][by_launch])
    columns = {
        "event_id": work["event_id"],
        "gap_ns": pa.array(intervals.gaps_before(gpu, start, end), mask=begins(gpu)),
        "added_busy_ns": intervals.added_lengths(gpu, start, end),
        "added_compute_ns": among(activity == COMPUTE, intervals.added_lengths),
        "added_comm_ns": among(activity == COMMUNICATION, intervals.added_lengths),
        "added_kernel_ns": among(activity != COPY, intervals.added_lengths),
        "added_step_ns": _unsorted(by_step, intervals.added_lengths(step, start[by_step], end[by_step])),
        "added_launch_ns": _unsorted(
            by_launch, intervals.added_lengths(np.cumsum(is_first_of_launch), start[by_launch], end[by_launch])
        ),
        "is_first_of_launch": _unsorted(by_launch, is_first_of_launch),
        "solo_ns": np.where(activity == COMPUTE, among(activity == COMPUTE, intervals.lengths_alone), end - start),
    }
    yield Rows(work["trace"], pa.table(columns))


def _unsorted(order: np.ndarray, values: np.ndarray) -> np.ndarray:
    found = np.empty_like(values)
    found[order] = values
    return found
