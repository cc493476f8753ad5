"""Replay one run with changes, or rank the changes that are worth making."""

from __future__ import annotations

from collections.abc import Iterator

import duckdb
import msgspec
import numpy as np

from tracewh.demangling import demangled
from tracewh.replay.changes import Scenario
from tracewh.replay.graph import Edge
from tracewh.replay.model import BOUNDS, Model
from tracewh.replay.recording import sql
from tracewh.replay.results import MOST_ERROR_PCT, Prediction, WhatIf
from tracewh.replay.wishes import Wish, literally

LEAST_GAIN_PCT = 0.1


def whatif(connection: duckdb.DuckDBPyConnection, run: str, wishes: list[Wish]) -> WhatIf:
    """The connection sees only this run."""
    result = WhatIf(run=run, change=", ".join(wish.words for wish in wishes), flags=" ".join(w.flags for w in wishes))
    wall_ns, steps = connection.execute("SELECT wall_ns, steps FROM run_profiles").fetchall()[0]
    for view in ("run_processes", "blocking_calls"):  # each is read several times
        connection.execute(f"CREATE TEMP TABLE IF NOT EXISTS {view} AS FROM warehouse.{view}")
    model = Model(connection)
    if wall_ns is None or not (model.device.call >= 0).any():
        result.reason = "the run has no timeline of GPU work with its launches, so nothing tells what waited for what"
        return result
    result.before_ns, result.has_steps = round(wall_ns), bool(steps)
    lengths = model.lengths(model.path(model.as_recorded))
    result.model_error_pct, result.bounds_before = abs(float(model.error_pct()[0])), _bounds(model, lengths, model.time)
    result.unexplained_pct = float(model.unexplained_pct(lengths)[0])
    asked = _predicted(model, wall_ns, wishes) if wishes else None  # a mistake in them is said first
    result.reason, result.warnings = _obstacle(result), list(_warnings(model, wishes))
    if not result.reason and asked:
        return msgspec.structs.replace(result, **msgspec.structs.asdict(asked))
    if not result.reason:
        connection.execute("CREATE TEMP TABLE IF NOT EXISTS host_stalls AS FROM warehouse.host_stalls")
        ranked = sorted(_opportunities(model, wall_ns), key=lambda one: one.after_ns or 0)
        result.opportunities = [one for one in ranked if (one.change_pct or 0) <= -LEAST_GAIN_PCT]
    return result


def _predicted(model: Model, wall_ns: float, wishes: list[Wish], words: str = "") -> Prediction:
    scenario = Scenario(model)
    for wish in wishes:
        wish.apply(scenario, model.recording.connection)
    outcome = scenario.outcome()
    # The ranks' skew at the start is in the model, and is no part of a typical step.
    skew_ns = model.typical_ns(model.time)[0] - wall_ns
    low, middle, high = (max(round(ns[0] - skew_ns), 0) for ns in (outcome.low_ns, outcome.middle_ns, outcome.high_ns))
    return Prediction(
        change=words or ", ".join(wish.words for wish in wishes),
        flags=" ".join(wish.flags for wish in wishes),
        after_ns=middle,
        low_ns=low,
        high_ns=high,
        change_pct=100 * (middle / wall_ns - 1) if wall_ns else None,
        is_bound=not all(wish.is_confirmed for wish in wishes) or _removes_long_pauses(model, wishes),
        bounds_after=_bounds(model, model.lengths(model.path(outcome.replay)), outcome.replay.time),
    )


def _removes_long_pauses(model: Model, wishes: list[Wish]) -> bool:
    """One graph for each step leaves the host nothing to do, but what it does in long pauses is seldom launching."""
    paused = "FROM findings WHERE finding = 'slow_host' AND cost_pct >= 10"
    return any(wish.flag == "graphs" for wish in wishes) and _has(model, paused)


def _has(model: Model, query: str) -> bool:
    return bool(model.recording.connection.execute(f"SELECT EXISTS ({query})").fetchall()[0][0])


def _bounds(model: Model, lengths: np.ndarray, time: np.ndarray) -> dict[str, float]:
    shares = zip(BOUNDS, model.shares_pct(lengths, time)[:, 0].tolist())
    return {bound: pct for bound, pct in sorted(shares, key=lambda share: -share[1]) if pct > 0}


def _obstacle(result: WhatIf) -> str | None:
    advice = "work may be missing from the trace, as a graph's kernels often are; see caveats and critical_path"
    if (result.unexplained_pct or 0) > MOST_ERROR_PCT:
        return f"{result.unexplained_pct:.0f}% of wall time is a wait for nothing that was recorded: {advice}"
    if (result.model_error_pct or 0) > MOST_ERROR_PCT:
        return f"the model's own replay of this trace is {result.model_error_pct:.0f}% off: {advice}"
    return None


def _warnings(model: Model, wishes: list[Wish]) -> Iterator[str]:
    if _removes_long_pauses(model, wishes):
        yield "this is a bound: it takes away the host's long pauses too, which a graph may not; see idle_gaps"
    if not all(wish.is_confirmed for wish in wishes):
        yield "this is a bound: no pair of real traces has confirmed a change of this kind"
    if (model.device.activity == 1).sum() > 2 * (model.kind == Edge.TRANSFER).sum():
        yield "most collectives have no partner in the run, so their waits for other ranks count as their own time"
    if _has(model, "FROM correlations WHERE python_event_id IS NOT NULL"):
        yield "Python stacks were recorded, which slows the host: without them, the host matters less"
    if _has(model, "FROM phase_summary WHERE NOT is_main"):
        yield "the figures are those of the main phase; see phase_summary"


def _opportunities(model: Model, wall_ns: float) -> Iterator[Prediction]:
    connection = model.recording.connection
    for name, short_name, peak_pct in connection.execute(sql("top_kernels")).fetchall():
        pattern, shown = f"^{literally(name)}$", short_name if len(demangled(name)) > 80 else demangled(name)
        yield _predicted(model, wall_ns, [Wish("kernel", pattern, 0.5)], f"twice as fast: {shown}")
        if peak_pct:
            yield _predicted(model, wall_ns, [Wish("kernel", pattern, peak_pct / 100)], f"at its roofline: {shown}")
    for (name,) in connection.execute(sql("top_syncs")).fetchall():
        yield _predicted(model, wall_ns, [Wish("no-sync", f"^{literally(name)}$")], f"without {name}")
    loaders = (
        "SELECT name FROM replayed_stalls WHERE cause = 'data_loading' GROUP BY 1 ORDER BY sum(end_ns - start_ns) DESC"
    )
    for (name,) in connection.execute(f"{loaders} LIMIT 1").fetchall():
        yield _predicted(model, wall_ns, [Wish("range", literally(name), 0)], "data loading hidden")
    for (rank,) in connection.execute("SELECT rank FROM stragglers WHERE is_straggler AND rank IS NOT NULL").fetchall():
        yield _predicted(model, wall_ns, [Wish("fix-rank", str(rank))])
    if (model.device.activity == 1).any():
        yield _predicted(model, wall_ns, [Wish("class", "communication", 0)], "communication hidden")
    yield _predicted(model, wall_ns, [Wish("host", "", 0)], "the host free")
    yield _predicted(model, wall_ns, [Wish("graphs")])
