"""Replay one run with changes, or rank the changes that are worth making."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import duckdb
import msgspec
import numpy as np

from tracewh.demangling import demangled
from tracewh.errors import UsageError
from tracewh.replay import check, margins
from tracewh.replay.as_graphs import uses_graphs
from tracewh.replay.changes import Scenario
from tracewh.replay.graph import Edge
from tracewh.replay.model import BOUNDS, Model
from tracewh.replay.outcome import outcome
from tracewh.replay.recording import sql
from tracewh.replay.results import Prediction, WhatIf
from tracewh.replay.wishes import Wish, literally

LEAST_GAIN_PCT = 0.1
BROKEN_LAW = (
    "the replay changes the step by more than the change can, or makes it shorter than its own GPU work: "
    "the steps overlap or differ too much for the model; see step_summary and critical_path"
)


def whatif(connection: duckdb.DuckDBPyConnection, run: str, wishes: list[Wish]) -> WhatIf:
    """The connection sees only this run."""
    result = WhatIf(run=run, change=", ".join(wish.words for wish in wishes), flags=" ".join(w.flags for w in wishes))
    wall_ns, steps = connection.execute("SELECT wall_ns, steps FROM run_profiles").fetchall()[0]
    for view in ("_run_processes", "blocking_calls"):  # each is read several times
        connection.execute(f"CREATE TEMP TABLE IF NOT EXISTS {view} AS FROM warehouse.{view}")
    model = Model(connection)
    if wall_ns is None or not (model.device.call >= 0).any():
        result.reason = "the run has no timeline of GPU work with its launches, so nothing tells what waited for what"
        return result
    result.before_ns, result.has_steps = round(wall_ns), bool(steps)
    lengths = model.lengths(model.path(model.as_recorded))
    trust = check.trust(model, lengths)
    result.model_error_pct = None if np.isnan(trust.error_pct[0]) else float(trust.error_pct[0])
    result.bounds_before, result.unexplained_pct = _bounds(model, lengths), float(trust.unexplained_pct[0])
    asked = _predicted(model, trust, wishes) if wishes else None  # a mistake in them is said first
    result.reason = trust.reasons[0] or (BROKEN_LAW if wishes and not asked else None)
    result.warnings = list(_warnings(model, wishes))
    if not result.reason and asked:
        return msgspec.structs.replace(result, **msgspec.structs.asdict(asked))
    if not result.reason:
        result.opportunities = _ranked(model, trust)
    return result


def _predicted(model: Model, trust: check.Trust, wishes: list[Wish], words: str = "") -> Prediction | None:
    """None if the replay breaks a law."""
    scenario = Scenario(model)
    for wish in wishes:
        wish.apply(scenario, model.recording.connection)
    found = outcome(scenario, trust.margin(max(wish.margin for wish in wishes)))
    if found.breaks_a_law[0]:
        return None
    wall_ns, after_ns = round(model.typical.wall_ns[0]), round(found.after_ns[0])
    bounds = _bounds(model, model.lengths(model.path(found.replay)))
    # Waits for nothing known were hidden, and now count. They may be for work that the trace lacks, which changes too.
    unexplained_ns = after_ns * max(bounds.get("unexplained", 0) - check.MOST_ERROR_PCT, 0) / 100
    return Prediction(
        change=words or ", ".join(wish.words for wish in wishes),
        flags=" ".join(wish.flags for wish in wishes),
        after_ns=after_ns,
        low_ns=round(max(found.low_ns[0] - unexplained_ns, found.least_ns[0])),
        high_ns=round(found.high_ns[0]),
        change_pct=100 * (after_ns / wall_ns - 1) if wall_ns else None,
        is_bound=bool(found.is_bound[0]),
        bounds_after=bounds,
    )


def _has(model: Model, query: str) -> bool:
    return bool(model.recording.connection.execute(f"SELECT EXISTS ({query})").fetchall()[0][0])


def _bounds(model: Model, lengths: np.ndarray) -> dict[str, float]:
    shares = zip(BOUNDS, model.shares_pct(lengths)[:, 0].tolist())
    return {bound: pct for bound, pct in sorted(shares, key=lambda share: -share[1]) if pct > 0}


def _warnings(model: Model, wishes: list[Wish]) -> Iterator[str]:
    if any(wish.flag == "graphs" for wish in wishes) and uses_graphs(model)[0]:
        yield "the run uses graphs already, so only the launches outside them change"
    if any(wish.margin == margins.UNCHECKED for wish in wishes):
        yield "no pair of real traces has tested a change of this kind, so its range is wide"
    if _doubtful_share(model) >= 0.01:
        yield "some of the host's pauses may be waits for the GPU: the range covers both readings"
    edges_ns = sum(int((end - start).sum()) for _, start, end in model.capture_edges)
    if (edges_pct := 100 * edges_ns / max(model.walls(model.time).sum(), 1)) >= 10:
        yield f"{edges_pct:.0f}% of the trace lies before or after all its GPU work, and no change touches that"
    if (model.device.activity == 1).sum() > 2 * len(model.edges_of(Edge.TRANSFER)):
        yield "most collectives have no partner in the run, so their waits for other ranks count as their own time"
    if _has(model, "FROM correlations WHERE python_event_id IS NOT NULL"):
        yield "Python stacks were recorded, which slows the host: without them, the host matters less"
    if _has(model, "FROM phase_summary WHERE NOT is_main"):
        yield "the figures are those of the main phase; see phase_summary"


def _doubtful_share(model: Model) -> float:
    edges = model.edges_of(Edge.GAP_IF_WORK)
    on_main_lanes = edges[model.host.lane[model.subject[edges]] < model.recording.processes]
    return float(model.strict[on_main_lanes].sum() / max(model.walls(model.time).sum(), 1))


def _ranked(model: Model, trust: check.Trust) -> list[Prediction]:
    model.recording.connection.execute("CREATE TEMP TABLE IF NOT EXISTS _host_stalls AS FROM warehouse._host_stalls")
    found = []
    for wish, words in _worth_trying(model):
        # Such as a kernel that only a graph's capture ran, or one whose name is too long for a pattern.
        with suppress(UsageError):
            found.append(_predicted(model, trust, [wish], words))
    gaining = (one for one in found if one and (one.change_pct or 0) <= -LEAST_GAIN_PCT)
    return sorted(gaining, key=lambda one: one.after_ns or 0)


def _worth_trying(model: Model) -> Iterator[tuple[Wish, str]]:
    connection = model.recording.connection
    for name, short_name, peak_pct in connection.execute(sql("top_kernels")).fetchall():
        pattern, shown = f"^{literally(name)}$", short_name if len(demangled(name)) > 80 else demangled(name)
        yield Wish("kernel", pattern, 0.5), f"twice as fast: {shown}"
        if peak_pct:
            yield Wish("kernel", pattern, peak_pct / 100), f"at its roofline: {shown}"
    for (name,) in connection.execute(sql("top_syncs")).fetchall():
        yield Wish("no-sync", f"^{literally(name)}$"), f"without {name}"
    loaders = (
        "SELECT name FROM _host_stalls WHERE cause = 'data_loading' GROUP BY 1 ORDER BY sum(end_ns - start_ns) DESC"
    )
    for (name,) in connection.execute(f"{loaders} LIMIT 1").fetchall():
        yield Wish("range", literally(name), 0), "data loading hidden"
    for (rank,) in connection.execute("SELECT rank FROM stragglers WHERE is_straggler AND rank IS NOT NULL").fetchall():
        yield Wish("fix-rank", str(rank)), ""
    if (model.device.activity == 1).any():
        yield Wish("class", "communication", 0), "communication hidden"
    yield Wish("host", "", 0), "the host free"
    if not uses_graphs(model)[0]:
        yield Wish("graphs"), ""
