"""Replay a run's findings: each by itself, and then the best ones on top of each other."""

from __future__ import annotations

from typing import Any, NamedTuple

from msgspec.structs import replace

from tracewh.replay import check, margins
from tracewh.replay.mends import AS_GRAPHS, MENDS
from tracewh.replay.model import Model
from tracewh.replay.prediction import job_gain_pct, predicted
from tracewh.replay.results import Prediction
from tracewh.replay.wishes import Wish

LEAST_GAIN_PCT = 0.1
LEAST_STEP_PCT = 1
"""A plan ends where the next change wins less of what is left."""
MOST_STEPS = 4
SLOW_RANKS = "SELECT rank FROM stragglers WHERE is_straggler"


class Change(NamedTuple):
    finding: str
    target: str | None
    wish: Wish
    has_own_gain: bool
    """Whether the findings credit it with what it gains by itself."""


def changes_of(model: Model, findings: list[dict[str, Any]]) -> list[Change]:
    """For the findings that were replayed, in their order. Of those that one change mends, the first stands for all."""
    replayed = set(model.recording.fetch("SELECT finding FROM finding_gains WHERE gain_pct IS NOT NULL")["finding"])
    changes: dict[Wish, Change] = {}
    for row in (row for row in findings if row["finding"] in replayed):
        wish = _wish(model, row["finding"])
        changes.setdefault(wish, Change(row["finding"], row["target"], wish, row["gain_pct"] is not None))
    return list(changes.values())


def opportunities(model: Model, trust: check.Trust, changes: list[Change]) -> list[Prediction]:
    found = (_together(model, trust, [change]) for change in changes if change.has_own_gain)
    return [one for one in found if one and (one.gain_pct or 0) >= LEAST_GAIN_PCT]


def plan(model: Model, trust: check.Trust, changes: list[Change], first: Prediction) -> list[Prediction]:
    """A change that gained nothing by itself may gain once another has taken away what hid it."""
    steps, made = [first], [change for change in changes if change.finding == first.finding]
    while len(steps) < MOST_STEPS and (left := [change for change in changes if change not in made]):
        gains = [job_gain_pct(model, [one.wish for one in (*made, change)]) or 0 for change in left]
        so_far = steps[-1].gain_pct or 0
        made.append(left[gains.index(max(gains))])
        if max(gains) - so_far < (100 - so_far) * LEAST_STEP_PCT / 100 or not (step := _together(model, trust, made)):
            break
        steps.append(step)
    return steps


def _together(model: Model, trust: check.Trust, changes: list[Change]) -> Prediction | None:
    """It is named after the last."""
    margin = max(margins.of_finding(change.finding) for change in changes)
    found = predicted(model, trust, [change.wish for change in changes], margin)
    finding, target, wish, _ = changes[-1]
    words = wish.words if wish.flag in ("graphs", "fix-rank") else MENDS[finding][0]
    return found and replace(found, finding=finding, target=target, change=f"{finding}: {words}")


def _wish(model: Model, finding: str) -> Wish:
    """With a flag of its own where one does the same, as a user can then vary it."""
    connection = model.recording.connection
    if MENDS[finding] is AS_GRAPHS:
        return Wish("graphs")
    if finding == "exposed_communication":
        return Wish("class", "communication", 0)
    ranks = [rank for (rank,) in connection.execute(SLOW_RANKS).fetchall()] if finding == "straggler" else []
    return Wish("fix-rank", str(ranks[0])) if len(ranks) == 1 and ranks[0] is not None else Wish("fix", finding)
