"""The steps that stand for each run. They are chosen once, as recorded, so before and after are of the same steps."""

from __future__ import annotations

import numpy as np

from tracewh.arrays import NONE, begins, largest_of
from tracewh.replay.recording import Columns


class Typical:
    def __init__(self, windows: Columns, chosen: Columns, walls: np.ndarray, runs: int) -> None:
        self._process, self._run, self._runs = windows["process"], windows["run_number"], runs
        self._phase = chosen["phase"]
        is_first = begins(self._process)
        self.is_usual: np.ndarray = chosen["is_usual"]
        """Whether a window is of a phase that counts, not flagged, and no slow one that typical values leave out."""
        self.is_inner = self.is_usual & ~is_first
        """The same, but not the first, which begins with an idle GPU as no later one does."""
        self.weight = self._shares(chosen["stands_for"])
        self.wall_ns, self.busy_ns = (self.mean(chosen[name]) for name in ("typical_ns", "busy_ns"))
        """Of each run, as its summary has them. Communication is not counted as busy, as it may only be waiting."""
        self._for_changes = self._without_first_steps(np.flatnonzero(is_first & (self.weight > 0)), walls)

    def mean(self, of_windows: np.ndarray) -> np.ndarray:
        """For each run: over its chosen steps and its processes."""
        return self.sum(self.weight * of_windows)

    def mean_change(self, of_windows: np.ndarray) -> np.ndarray:
        """The same for a difference that a change makes. For a first step, that of the likest later one stands in."""
        return self.sum(self._for_changes * of_windows)

    def usual_mean(self, of_windows: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
        return self.sum(self._shares(self.is_usual & is_counted) * of_windows)

    def sum(self, of_windows: np.ndarray) -> np.ndarray:
        return np.bincount(self._run, of_windows, self._runs)

    def _shares(self, is_counted: np.ndarray) -> np.ndarray:
        of_process = is_counted / np.maximum(np.bincount(self._process, is_counted)[self._process], 1)
        return of_process / np.maximum(self.sum(of_process)[self._run], 1)

    def _without_first_steps(self, firsts: np.ndarray, walls: np.ndarray) -> np.ndarray:
        first_of = np.full(int(self._phase.max(initial=0)) + 1, NONE)
        first_of[self._phase[firsts]] = firsts
        later = np.flatnonzero(self.is_inner & (first_of[self._phase] >= 0))
        later = later[np.argsort(self._phase[later], kind="stable")]
        ratio = walls[later] / np.maximum(walls[first_of[self._phase[later]]], 1)
        # A much shorter step has less to lose than the first, so any longer one is better.
        likest = later[largest_of(self._phase[later], -abs(ratio - 1) - 1000 * (ratio < 0.85))]
        first, weight = first_of[self._phase[likest]], self.weight.copy()
        weight[likest] += weight[first] * np.minimum(walls[first] / np.maximum(walls[likest], 1), 1)
        weight[first] = 0
        return weight
