"""Whether the model can be trusted on a run.

Its error is measured on steps that it has not seen. Each step is given the kernel times of the next, and keeps its own
times on the host. If the graph is right, it then takes as long as that next step did. The host's own noise is part of
the error, as it is of any prediction.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tracewh.arrays import NONE, at, begins, places_within
from tracewh.replay.model import HOST, UNEXPLAINED, Model
from tracewh.replay.outcome import replays, scale_work
from tracewh.replay.recording import sql

MOST_ERROR_PCT = 5
BUSY_PCT = 95
LEAST_MATCHED = 0.9
"""Two steps are alike if this share of the GPU time of each has its like in the other."""
LEAST_FOR_TREND, TREND = 6, 0.8


class Trust(NamedTuple):
    """For each run."""

    error_pct: np.ndarray
    """NaN if it has no two like steps."""
    unexplained_pct: np.ndarray
    reasons: list[str | None]
    """Why nothing is predicted."""

    def margin(self, of_kind: float) -> np.ndarray:
        return np.fmax(self.error_pct / 100, of_kind)


def trust(model: Model, lengths: np.ndarray) -> Trust:
    """`lengths` are those of the recorded critical path."""
    shares, typical = model.shares_pct(lengths), model.typical
    # The GPU's idle time before work of which too little was recorded counts too.
    unexplained = np.maximum(shares[UNEXPLAINED], model.recording.fetch(sql("unexplained"))["share_pct"])
    error, follows_kernels = held_out_error(model)
    busy = 100 * typical.busy_ns / np.maximum(typical.wall_ns, 1)
    figures = zip(
        unexplained.tolist(), busy.tolist(), shares[HOST].tolist(), np.where(follows_kernels, error, 0).tolist()
    )
    return Trust(error, unexplained, [_reason(*own) for own in figures])


def held_out_error(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """For each run: the mean error in percent, and whether the errors follow the changes in kernel time."""
    device, typical, walls = model.device, model.typical, model.walls(model.time)
    hidden, other = _pairs(model)
    durations = np.where(other >= 0, at(device.own_ns, other, 0), 0)

    def per_window(values: np.ndarray) -> np.ndarray:
        return np.bincount(device.window + 1, values, len(walls) + 1)[1:]

    own_ns, new_ns = per_window(device.own_ns), per_window(durations)
    is_pair = (hidden >= 0) & (per_window(device.own_ns * (other >= 0)) >= LEAST_MATCHED * own_ns)
    is_pair &= (new_ns >= LEAST_MATCHED * own_ns[hidden]) & (own_ns > 0)
    lag = model.lag.copy()
    scale_work(model, lag, np.where(at(is_pair, device.window, False), durations / np.maximum(device.own_ns, 1), 1))
    error_ns = (model.walls(next(replays(model, lag)).time) - walls[hidden]) * is_pair
    change_ns = (new_ns - own_ns) * is_pair
    whole_ns = typical.sum(walls[hidden] * is_pair)
    error_pct = np.where(whole_ns > 0, 100 * typical.sum(abs(error_ns)) / np.maximum(whole_ns, 1), np.nan)
    together, apart = typical.sum(error_ns * change_ns) ** 2, typical.sum(error_ns**2.0) * typical.sum(change_ns**2)
    is_large = typical.sum(abs(change_ns)) >= typical.sum(abs(error_ns)) / 2
    return error_pct, (together > TREND * apart) & is_large & (typical.sum(is_pair) >= LEAST_FOR_TREND)


def _pairs(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """For each window, the step that is hidden; and for each piece of work, its like in that step."""
    device, steps = model.device, np.flatnonzero(model.typical.is_inner)
    process, hidden = model.windows["process"][steps], np.full(len(model.windows["end"]), NONE)
    is_last = np.roll(begins(process), -1)
    hidden[steps] = np.where(is_last, steps[np.searchsorted(process, process)], np.roll(steps, -1))
    hidden[hidden == np.arange(len(hidden))] = NONE
    work = np.flatnonzero(at(hidden, device.window, NONE) >= 0)
    work = work[np.argsort(device.start[work], kind="stable")]
    window, name = device.window[work], np.unique(device.name[work], return_inverse=True)[1]
    nth = places_within(window, name)
    kind = np.unique(name * (int(nth.max(initial=0)) + 1) + nth, return_inverse=True)[1]
    keys, wanted = window.astype(np.int64) << 32 | kind, hidden[window] << 32 | kind
    order = np.argsort(keys)
    found = order.take(np.searchsorted(keys[order], wanted), mode="clip") if len(work) else work
    other = np.full(len(device), NONE)
    other[work] = np.where(keys[found] == wanted, work[found], NONE)
    return hidden, other


def _reason(unexplained_pct: float, busy_pct: float, host_pct: float, systematic_pct: float) -> str | None:
    if unexplained_pct > MOST_ERROR_PCT:
        return (
            f"{unexplained_pct:.0f}% of wall time is a wait for nothing that was recorded: work may be missing from "
            "the trace, as a graph's kernels often are; see caveats and critical_path"
        )
    if busy_pct >= BUSY_PCT and host_pct > 50:
        return (
            f"the GPU is busy for {busy_pct:.0f}% of a step, yet the model puts {host_pct:.0f}% of it on the host, "
            "which may be waiting for the GPU in a way that the trace does not show; see critical_path"
        )
    if systematic_pct > MOST_ERROR_PCT:
        return (
            f"given the kernel times of another step, the model is {systematic_pct:.0f}% off, and the more so the more "
            "they differ: the host's time changes with the GPU's in a way that the trace does not show"
        )
    return None
