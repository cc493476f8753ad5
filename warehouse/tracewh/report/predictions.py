"""A what-if as a person reads it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tracewh.replay.results import Prediction, WhatIf
from tracewh.report.rows import Rows
from tracewh.report.screen import Block, Heading, Table, Text
from tracewh.report.summary import gains_above_costs
from tracewh.report.text import Figure, duration, percent

FINDINGS_SHOWN = 10
LEAST_SHOWN_PCT = 0.5


def whatif_blocks(result: WhatIf) -> Iterator[Block]:
    whole = "Typical step" if result.has_steps else "Whole trace"
    yield Heading(f"{result.run}: {result.change or 'what a change would gain'}")
    if result.reason:
        yield Text(f"Cannot tell: {result.reason}.")
    elif result.after_ns is not None:
        change = f"{duration(result.before_ns)} → {duration(result.after_ns)} ({percent(result.change_pct, True)})"
        yield Text(f"{whole}: {change}")
        if abs((result.gain_pct or 0) + (result.change_pct or 0)) >= 0.1:
            yield Text(f"Over all phases: {percent(-(result.gain_pct or 0), True)}.")
        if spread := range_text(result):
            yield Text(f"Expect {spread}." + (" The change cannot gain more than that." if result.is_bound else ""))
        if result.throughput:
            yield Text(f"Throughput ×{result.throughput:.2f}, {percent(result.efficiency_pct)} of perfect scaling.")
    else:
        yield Text(f"{whole}: {duration(result.before_ns)}")
    for when, bounds in (("now", result.bounds_before), ("afterwards", result.bounds_after)):
        if bounds:
            yield Text(f"The critical path {when} is made of: {bounds_text(bounds)}.")
    if result.before_ns is not None:
        yield Text(check_text(result))
    yield from (Text(f"warning: {warning}") for warning in result.warnings)
    yield from _alternatives(result)
    yield from _evidence(result)
    yield from _plan(result)
    yield from _findings(result)


def check_text(result: WhatIf) -> str:
    if result.model_error_pct is None:
        return "The model could not be checked on this run, because that takes two similar steps after the first."
    error = percent(result.model_error_pct)
    return f"As a check, the model predicted each step from another one, with an error of {error}."


def gain_text(one: Prediction) -> Figure:
    return percent(one.gain_pct)


def range_text(one: Prediction) -> Figure:
    low, high = duration(one.low_ns), duration(one.high_ns)
    return Figure("" if low == high else f"{low} to {high}")


def bounds_text(bounds: dict[str, float]) -> str:
    return ", ".join(f"{bound} {percent(pct)}" for bound, pct in bounds.items() if pct >= 1)


def prediction_rows(result: WhatIf) -> Rows:
    columns = ("change", "after_ns", "low_ns", "high_ns", "change_pct", "is_bound", "flags", "gain_pct")
    predictions = result.opportunities or result.alternatives or [result]
    rows = [(result.before_ns, *(getattr(one, name) for name in columns)) for one in predictions]
    return Rows(("before_ns", *columns), rows)


def _alternatives(result: WhatIf) -> Iterator[Block]:
    if not result.alternatives:
        return
    scales = any(one.throughput for one in result.alternatives)
    rows = []
    for one in result.alternatives:
        scaling = (Figure(f"×{one.throughput or 0:.2f}"), percent(one.efficiency_pct)) if scales else ()
        bound = next(iter(one.bounds_after), "")
        rows.append(
            (duration(one.after_ns), range_text(one), percent(one.change_pct, True), *scaling, bound, one.change)
        )
    yield Heading("Side by side")
    yield Table(
        ("step", "range", "change", *(("throughput", "efficiency") if scales else ()), "bound by", "setup"), rows
    )


def _evidence(result: WhatIf) -> Iterator[Block]:
    if any(one.evidence for one in result.alternatives or [result]):
        rows = [
            (percent(e.share_pct), e.change, e.evidence)
            for one in result.alternatives or [result]
            for e in one.evidence
        ]
        yield Heading("What the new times are based on")
        yield Table(("of GPU time", "change", "evidence"), list(dict.fromkeys(rows)))
    if result.doubts:
        yield Heading(
            f"What makes the range wide, {result.change}" if result.alternatives else "What makes the range wide"
        )
        yield Table(("of its width", "operator"), [(percent(one.share_pct), one.operator) for one in result.doubts])
    yield from map(Text, dict.fromkeys(text for one in result.alternatives or [result] for text in one.advice))


def _findings(result: WhatIf) -> Iterator[Block]:
    shown = [row for row in result.findings if max(row["cost_pct"] or 0, row["gain_pct"] or 0) >= LEAST_SHOWN_PCT]
    shown = shown[:FINDINGS_SHOWN]
    rows = [(percent(row["gain_pct"]), percent(row["cost_pct"]), row["finding"], row["target"] or "") for row in shown]
    if rows:
        yield Heading("Each fix by itself", "findings")
        yield Table(("gain", "cost", "finding", "target"), rows)
        yield Text("These gains overlap, so they do not add up.")
        yield from gains_above_costs(shown)
        yield from map(Text, _why_no_gain(shown))


def _why_no_gain(findings: list[dict[str, Any]]) -> Iterator[str]:
    for row in findings:
        if row["shared_gain_pct"] is not None:
            yield (
                f"{row['finding']} is ranked by its cost: its replay gains {percent(row['shared_gain_pct'])}, "
                "but that also fixes part of another finding, which is credited with the gain."
            )
    if without_replay := [row["finding"] for row in findings if _has_no_replay(row)]:
        yield f"These have no predicted gain, so they are ranked by their cost: {', '.join(without_replay)}."


def _has_no_replay(finding: dict[str, Any]) -> bool:
    return finding["gain_pct"] is None and finding["shared_gain_pct"] is None


def _plan(result: WhatIf) -> Iterator[Block]:
    if result.plan:
        yield Heading("A plan, each change on top of the last")
        rows = [
            (gain_text(one), duration(one.after_ns), range_text(one), next(iter(one.bounds_after), ""), _named(one))
            for one in result.plan
        ]
        yield Table(("gain", "step", "range", "then bound by", "change"), rows)
        yield Text(f"To change the plan, start from these options: {result.plan[-1].flags}")
    elif not result.change and not result.reason:
        yield Text("None of the findings that were replayed would gain 0.1%.")
    first = next(iter(result.findings), None)
    if first and _has_no_replay(first) and not result.reason:
        yield Text(f"The first finding, {first['finding']}, has no predicted gain, so the plan omits it.")


def _named(one: Prediction) -> str:
    is_vague = one.target and one.flags.endswith(f"--fix {one.finding}")
    return f"{one.finding}: {one.target}" if is_vague else one.change
