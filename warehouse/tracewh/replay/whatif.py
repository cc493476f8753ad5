"""Replay one run with changes, or say which changes are worth making."""

from __future__ import annotations

from collections.abc import Iterator

import duckdb
import msgspec
import numpy as np

from tracewh.catalog.querying import materialise, records
from tracewh.replay import check, margins, plan
from tracewh.replay.as_graphs import uses_graphs
from tracewh.replay.estimates import CannotPredictError
from tracewh.replay.graph import Edge
from tracewh.replay.model import Model
from tracewh.replay.prediction import bounds_of, predicted
from tracewh.replay.results import Prediction, WhatIf
from tracewh.replay.wishes import Wish

FINDINGS = """SELECT position, finding, target, cost_ns, cost_pct, f.gain_ns, f.gain_pct, f.low_pct, f.high_pct,
      if(f.gain_pct IS NULL, g.gain_pct, NULL) AS shared_gain_pct
    FROM findings f LEFT JOIN finding_gains g USING (run, finding)
    WHERE finding <> 'not_computed' ORDER BY position"""
BROKEN_LAW = (
    "the replay changes the step by more than the change can, or makes it shorter than its own GPU work: "
    "the steps overlap or differ too much for the model; see step_summary and critical_path"
)
HELD_BY_HOST = (
    "on {}, the host bounds most of the step, so a faster GPU gains little or nothing. "
    "Combine it with a fix for the host: `whatif` without a change ranks the fixes, and --fix FINDING adds one"
)


def whatif(connection: duckdb.DuckDBPyConnection, run: str, setups: list[list[Wish]]) -> WhatIf:
    """The connection sees only this run. Each setup is a list of wishes. There are several only to compare them."""
    wishes = setups[0]
    result = WhatIf(run=run, change=", ".join(wish.words for wish in wishes), flags=" ".join(w.flags for w in wishes))
    wall_ns, steps = connection.execute("SELECT wall_ns, steps FROM run_profiles").fetchall()[0]
    materialise(connection, "_run_processes", "blocking_calls")
    if not wishes:
        result.findings = records(connection, FINDINGS)
    model = Model(connection)
    if wall_ns is None or not (model.device.call >= 0).any():
        result.reason = "the run has no timeline of GPU work with its launches, so nothing tells what waited for what"
        return result
    result.before_ns, result.has_steps = round(wall_ns), bool(steps)
    lengths = model.lengths(model.path(model.as_recorded))
    trust = check.trust(model, lengths)
    result.model_error_pct = None if np.isnan(trust.error_pct[0]) else float(trust.error_pct[0])
    result.bounds_before, result.unexplained_pct = bounds_of(model, lengths), float(trust.unexplained_pct[0])
    warnings: list[str] = []
    asked, refusals = [], []
    for own in filter(None, setups):  # a mistake in the wishes is said first
        try:
            asked.append(predicted(model, trust, own, warn=warnings.extend))
        except CannotPredictError as error:
            refusals.append(str(error))
            warnings.append(f"left out, {', '.join(wish.words for wish in own)}: {error}")
    if refusals and not asked:
        result.reason = refusals[0]
        return result
    result.reason = trust.reasons[0] or (BROKEN_LAW if None in asked else None)
    result.warnings = [*dict.fromkeys(warnings), *_warnings(model, wishes)]
    if held := _gpus_held_by_host(asked):
        result.warnings.insert(0, HELD_BY_HOST.format(", ".join(held)))
    if not result.reason and (found := [one for one in asked if one]):
        result.alternatives = found if len(found) > 1 else []
        return msgspec.structs.replace(result, **msgspec.structs.asdict(found[0]))
    if not result.reason:
        materialise(connection, "_host_stalls", "kernel_losses", "small_grids")
        changes = plan.changes_of(model, result.findings)
        result.opportunities = plan.opportunities(model, trust, changes)
        result.plan = plan.plan(model, trust, changes, result.opportunities[0]) if result.opportunities else []
    return result


def _gpus_held_by_host(asked: list[Prediction | None]) -> list[str]:
    held = (one.gpu for one in asked if one and one.gpu and one.bounds_after.get("host", 0) > 50)
    return list(dict.fromkeys(held))


def _has(model: Model, query: str) -> bool:
    return bool(model.recording.connection.execute(f"SELECT EXISTS ({query})").fetchall()[0][0])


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
        yield "times are those of the main phase, and gains those of the whole job; see phase_summary"


def _doubtful_share(model: Model) -> float:
    edges = model.edges_of(Edge.GAP_IF_WORK)
    on_main_lanes = edges[model.host.lane[model.subject[edges]] < model.recording.processes]
    return float(model.strict[on_main_lanes].sum() / max(model.walls(model.time).sum(), 1))
