"""Changes to a model's lags. Events and ranges are chosen by SQL over the views of `sql/processes.sql`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tracewh.replay.arrays import Covered, begins, in_blocks, medians
from tracewh.replay.device import USUAL_GAP_NS, USUAL_LATENCY_NS
from tracewh.replay.graph import Edge
from tracewh.replay.model import Model, Replay
from tracewh.replay.sweep import DROPPED

STALLS = "SELECT process, start_ns, end_ns FROM replayed_stalls WHERE cause IN $1::VARCHAR[]"


class Outcome(NamedTuple):
    low_ns: np.ndarray
    """Each run's typical step, with only the waits that the trace shows."""
    high_ns: np.ndarray
    """With all the waits that it allows."""
    replay: Replay

    @property
    def middle_ns(self) -> np.ndarray:
        return (self.low_ns + self.high_ns) / 2


class Scenario:
    """Each change returns how many events or ranges it applies to."""

    def __init__(self, model: Model) -> None:
        self._model, self._fetch = model, model.recording.fetch
        self._lag = model.lag.copy()
        self._work_factor = np.ones(len(model.device))
        self._on_host = np.flatnonzero((model.kind <= Edge.CALL) & (model.lag != DROPPED)).astype(np.int32)
        self._host_factor = np.ones(len(self._on_host))

    def scale_work(self, query: str, params: Sequence[Any] = ()) -> int:
        """The query gives process, event_id and factor."""
        chosen = self._fetch(query, params)
        work = self._model.device.find(chosen["process"], chosen["event_id"])
        self._work_factor[work[work >= 0]] *= chosen["factor"][work >= 0]
        return int((work >= 0).sum())

    def scale_ranges(self, factor: float, query: str, params: Sequence[Any] = ()) -> int:
        """The query gives process, start_ns and end_ns."""
        chosen = self._fetch(query, params)
        self._host_factor *= 1 + (factor - 1) * self._share_in(chosen["process"], chosen["start_ns"], chosen["end_ns"])
        return len(chosen["process"])

    def scale_host(self, factor: float, *, keeping: Sequence[str] = (), longer_than_ns: int = 0) -> None:
        """But for stalls with the causes `keeping`. A server's wait for a request is no work of its host either."""
        windows = self._model.windows
        kept = [(windows["process"], windows["start"] - windows["pause"], windows["start"])]
        kept += [tuple(self._fetch(STALLS, [list(keeping)]).values())] if keeping else []  # type: ignore[list-item]
        share = 1 - self._share_in(*(np.concatenate(side) for side in zip(*kept)))
        self._host_factor *= 1 + (factor - 1) * share * (self._model.strict[self._on_host] > longer_than_ns)

    def remove_syncs(self, query: str, params: Sequence[Any] = ()) -> int:
        """The query gives process and event_id."""
        model, chosen = self._model, self._fetch(query, params)
        calls = model.host.call_of(chosen["process"], chosen["event_id"])
        self._unblock(np.isin(model.subject, calls[calls >= 0]))
        return len(calls)

    def as_graphs(self) -> None:
        """Only loading is left to the host, and each kernel follows the last as a graph's nodes do."""
        model = self._model
        self.scale_host(0, keeping=["data_loading"])
        self._unblock(np.ones(len(model.kind), bool))
        is_eager = np.append(~model.device.in_graph & (model.device.call >= 0), False)
        for kinds, most in (((Edge.LAUNCH,), USUAL_LATENCY_NS), ((Edge.STREAM, Edge.WAIT), USUAL_GAP_NS)):
            edges = np.flatnonzero(np.isin(model.kind, kinds))
            edges = edges[is_eager[model.subject[edges]]]
            self._lag[edges] = np.minimum(self._lag[edges], most)

    def mend(self, query: str, params: Sequence[Any] = ()) -> int:
        """Give slow processes the median times of their run's others: for the n-th kernel of a name, and on the host.

        The query gives is_slow for each process.
        """
        model, device, is_slow = self._model, self._model.device, self._fetch(query, params)["is_slow"]
        run = model.windows["run_number"][begins(model.windows["process"])]
        named = self._fetch("SELECT process, event_id, (hash(name) >> 24)::BIGINT AS name FROM replayed_work")
        names = np.zeros(len(device), np.int64)
        names[device.find(named["process"], named["event_id"])] = named["name"]
        self._work_factor *= _towards_others(device.process, run, names, device.own_ns, is_slow)
        process, lags = model.process[model.target[self._on_host]], model.strict[self._on_host]
        # Gaps pair up only where ranks make equally many calls. Otherwise their sums are compared.
        counts, totals = np.bincount(process, minlength=len(run)), np.bincount(process, lags, len(run)).astype(np.int64)
        paired = _towards_others(process, run, counts[process], lags, is_slow)
        has_twin = np.isin(run.astype(np.int64) << 32 | counts, (run.astype(np.int64) << 32 | counts)[~is_slow])
        summed = _towards_others(np.arange(len(run)), run, np.zeros(len(run), np.int64), totals, is_slow)
        self._host_factor *= np.where(has_twin[process], paired, summed[process])
        return 0 if is_slow.all() else int(is_slow.sum())

    def outcome(self) -> Outcome:
        """After this, the scenario is used up."""
        model, lag = self._model, self._lag
        del self._lag
        lag[self._on_host] += np.rint((self._host_factor - 1) * model.strict[self._on_host]).astype(np.int64)
        edges = np.flatnonzero(((model.kind == Edge.WORK) | (model.kind == Edge.TRANSFER)) & (lag != DROPPED))
        change = np.where(model.device.start >= 0, (self._work_factor - 1) * model.device.own_ns, 0)
        lag[edges] += np.rint(change).astype(np.int64)[model.subject[edges]]
        wide = model.replay(lag)
        is_possible = model.kind == Edge.POSSIBLE_WAIT
        lag[is_possible] = DROPPED
        narrow = model.replay(lag) if is_possible.any() else wide
        ends = model.typical_ns(narrow.time), model.typical_ns(wide.time)
        return Outcome(np.minimum(*ends), np.maximum(*ends), wide)

    def _share_in(self, process: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        model, covered = self._model, Covered(process, start, end)

        def share(edges: np.ndarray) -> np.ndarray:
            since, length = model.time[model.source[edges]], model.strict[edges]
            return covered.between(model.process[model.target[edges]], since, since + length) / np.maximum(length, 1)

        return in_blocks(share, self._on_host)

    def _unblock(self, is_chosen: np.ndarray) -> None:
        model = self._model
        self._lag[is_chosen & (model.kind == Edge.BLOCKING)] = DROPPED
        calls = np.flatnonzero(is_chosen & (model.kind == Edge.CALL))
        self._lag[calls] = np.minimum(self._lag[calls], model.strict[calls])


def _towards_others(
    process: np.ndarray, run: np.ndarray, name: np.ndarray, ns: np.ndarray, is_slow: np.ndarray
) -> np.ndarray:
    """The factor that makes the n-th of a name in a slow process take the median of those of its run's others."""
    order = np.lexsort((name, process))
    is_first = begins(process[order], name[order])
    nth = np.empty(len(order), np.int64)
    nth[order] = np.arange(len(order)) - np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
    order = np.lexsort((nth, name, run[process]))
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(begins(run[process][order], name[order], nth[order])) - 1
    is_other = ~is_slow[process]
    usual = medians(group[is_other], ns[is_other], int(group.max(initial=0)) + 1, -1)[group]
    return np.where(is_other | (usual < 0) | (ns <= 0), 1, usual / np.maximum(ns, 1))
