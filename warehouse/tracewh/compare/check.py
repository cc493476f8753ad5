"""Whether a run is a regression. It passes only if all of its work was compared, and nothing got worse."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from tracewh import versions
from tracewh.compare import budgets, gate
from tracewh.compare.results import Check, Comparison, change_pct
from tracewh.store.connection import Connection

GUARD_PCT = 10
"""A second opinion on wall time is often noisy. It leaves a run in doubt only if it moved this far."""


def compared(metric: str, unit: str | None, before: float | None, after: float | None, budget: float) -> Comparison:
    return Comparison(
        metric=metric, unit=unit, before=before, after=after, change_pct=change_pct(before, after), threshold_pct=budget
    )


def judge(one: Comparison, noise_pct: float | None, chance_pct: float) -> Comparison:
    """Without a noise, the budget alone decides."""
    assert one.before is not None and one.after is not None
    worse = budgets.worse_pct(one.metric, one.unit, one.before, one.after)
    one.noise_pct, one.limit_pct = noise_pct, max(chance_pct, one.threshold_pct)
    one.verdict = gate.judge(worse, noise_pct or 0, chance_pct, one.threshold_pct)
    limit = f"the limit of {one.limit_pct:.1f}%"
    if noise_pct is not None:
        limit += f" (noise can explain ±{chance_pct:.1f}%; the threshold is {one.threshold_pct:g}%)"
    verb = "fell by more than" if budgets.is_more_better(one.metric, one.unit) else "is above"
    has_improved = worse < -one.limit_pct
    beyond = "" if noise_pct is None else f", by more than noise can explain (±{chance_pct:.1f}%)"
    one.reason = {
        "regression": f"it {verb} {limit}",
        "pass": f"it improved{beyond}" if has_improved else f"it is within {limit}",
        "cannot_tell": f"too much noise: a regression could hide under {limit}; job=NAME labels keep unlike runs apart",
    }[one.verdict]
    return one


def unjudged(one: Comparison, reason: str) -> Comparison:
    one.verdict, one.reason = "cannot_tell", reason
    return one


def guard(one: Comparison) -> list[Comparison]:
    return [] if one.verdict == "cannot_tell" and (one.change_pct or 0) <= GUARD_PCT else [one]


def conclude(result: Check, comparisons: list[Comparison], doubts: Iterable[str]) -> None:
    """The worst comparison speaks for the run. A regression stands whatever else is in doubt."""
    order = ("regression", "cannot_tell", "pass")
    worst = min(comparisons, key=lambda one: order.index(one.verdict))
    for name in Comparison.__struct_fields__:
        setattr(result, name, getattr(worst, name))
    result.comparisons, doubts = comparisons, list(doubts)
    if result.verdict == "pass" and doubts:
        result.verdict, result.reason = "cannot_tell", doubts.pop(0)
    result.warnings += doubts


def staleness(connection: Connection, runs: list[str]) -> str | None:
    """Summaries are computed afresh where they are stale, but what is derived from the facts is not."""
    query = "SELECT run, what FROM stale_traces WHERE run IN (SELECT unnest($1::VARCHAR[])) ORDER BY ALL"
    for run, what in connection.execute(query, [runs]).fetchall():
        if what in versions.DERIVATIONS and what not in versions.CHANGE_NO_FIGURE:
            return f"the {what} of {run} are stale: run `tracewh refresh`"
    return None


def named(connection: Connection, wanted: Mapping[str, float]) -> dict[str, float]:
    known = budgets.known_metrics(connection) if wanted else []
    return {budgets.known_name(name, known): pct for name, pct in wanted.items()}
