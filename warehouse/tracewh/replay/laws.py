"""What no change can beat, whatever the graph says. Each figure is for a run's typical step.

A replay that comes out a little beyond these is held to them: the ends of steps move, and the chosen steps are not
all adjacent. One that is far beyond them is wrong, and gives no answer.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tracewh.arrays import NONE, Sorted
from tracewh.replay.graph import Edge
from tracewh.replay.model import Model


class Limits(NamedTuple):
    least_ns: np.ndarray
    most_ns: np.ndarray
    host_ns: np.ndarray
    """What the host's own work allows. A replay shows that only once the host has used up its lead on the GPU."""


def limits(model: Model, work_factor: np.ndarray, host_lag: np.ndarray, frees_host: bool, slows_host: bool) -> Limits:
    """`host_lag` is that of each of the model's host edges, with the change."""
    typical, own_ns = model.typical, model.device.own_ns
    saved_ns, added_ns = (_reach(model, np.maximum(sign * (1 - work_factor), 0) * own_ns) for sign in (1, -1))
    chain_ns = _no_more_than_recorded(model, _chain(model, own_ns), _chain(model, own_ns * work_factor))
    least_ns = chain_ns if frees_host else np.maximum(chain_ns, typical.wall_ns - saved_ns)
    most_ns = typical.wall_ns + (np.inf if slows_host else added_ns)
    before, after = (_host_work(model, lag) for lag in (model.strict[model.host_edges], host_lag))
    return Limits(
        np.clip(least_ns, 0, most_ns), most_ns, np.minimum(_no_more_than_recorded(model, before, after), most_ns)
    )


def overlaps(model: Model) -> np.ndarray:
    """Whether a run's typical step has GPU work side by side, each piece of which may then slow the others."""
    typical, own_ns = model.typical, model.device.own_ns
    return typical.mean(_per_window(model, model.device.window, own_ns)) > 1.001 * _chain(model, own_ns)


def _reach(model: Model, changed_ns: np.ndarray) -> np.ndarray:
    """Scaling work changes a step by no more than it changes that work: on any rank that the step waits for."""
    device, typical, windows = model.device, model.typical, model.windows
    ran_in = Sorted(windows["process"], windows["end"]).first_from(device.process, device.start + device.own_ns)
    own_ns = np.maximum(
        *(typical.mean_change(_per_window(model, window, changed_ns)) for window in (device.window, ran_in))
    )
    ranks = np.unique(model.process[model.target[model.edges_of(Edge.TRANSFER)]])
    linked = np.bincount(model.run_of_process[ranks], minlength=model.recording.runs)
    return own_ns * np.where(linked > 0, np.bincount(model.run_of_process, minlength=model.recording.runs), 1)


def _chain(model: Model, work_ns: np.ndarray) -> np.ndarray:
    """The work of a step's busiest stream."""
    device, longest = model.device, np.zeros(len(model.windows["end"]) + 1)
    firsts = device.run_starts
    keys, group = np.unique(
        device.stream[firsts].astype(np.int64) << 32 | (device.window[firsts] + 1), return_inverse=True
    )
    if len(firsts):
        np.maximum.at(
            longest, keys & 0xFFFFFFFF, np.bincount(group, np.add.reduceat(work_ns * (device.start >= 0), firsts))
        )
    return model.typical.mean(longest[1:])


def _host_work(model: Model, lag: np.ndarray) -> np.ndarray:
    """That of the main lane. A stall may fall on the chosen steps by chance, so all usual steps must show it too."""
    window = model.window_of_host_edges
    of_windows = np.maximum(_per_window(model, window, lag) - model.windows["pause"], 0)
    usual_ns = model.typical.usual_mean(of_windows, _per_window(model, window, np.ones(len(lag))) > 2)
    return np.minimum(model.typical.mean_change(of_windows), usual_ns)


def _no_more_than_recorded(model: Model, before_ns: np.ndarray, after_ns: np.ndarray) -> np.ndarray:
    """Where neighbouring steps overlap, even the recorded step can be shorter than such a floor."""
    return after_ns * np.minimum(model.typical.wall_ns / np.maximum(before_ns, 1), 1)


def _per_window(model: Model, window: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(window - NONE, values, len(model.windows["end"]) + 1)[1:]
