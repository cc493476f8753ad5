"""Regressions as a person reads them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from tracewh.compare.regressions import COLUMNS, STATES
from tracewh.compare.results import Regression, Regressions
from tracewh.report import changes
from tracewh.report.rows import Rows
from tracewh.report.screen import Block, Heading, Table, Text
from tracewh.report.text import percent


def regression_blocks(found: Regressions, left_out: str) -> Iterator[Block]:
    counts = Counter[str](one.state for one in found)
    yield Heading("Regressions", "regressions")
    yield Text(", ".join(f"{counts[state]:,} {state}" for state in STATES) + "." if found else "None was found.")
    if found:
        yield Table(("state", "change", "metric", "job", "first run", "mended at"), list(map(_row, found)))
    doubts = (warning for one in found for warning in one.mended_warnings if "--time" not in warning)
    yield from (Text(f"warning: {warning}") for warning in dict.fromkeys(doubts))
    if left_out:
        yield Text(left_out)
    for one in (one for one in found if one.state == "open"):
        yield from changes.change_blocks(one, f"{one.job or 'Unknown job'}. {changes.change_point_text(one)}")
    for one in (one for one in found.recent if one.state == "open"):
        heading = f"{one.job or 'Unknown job'}. Too recent to call. {changes.change_point_text(one)}"
        yield from changes.change_blocks(one, heading)
    if counts["open"]:
        yield Heading(changes.accept_text(found.trend.where))


def regression_rows(found: Sequence[Regression]) -> Rows:
    return Rows(COLUMNS, [tuple(getattr(one, name) for name in COLUMNS) for one in found])


def _row(one: Regression) -> tuple[str, ...]:
    return one.state, percent(one.change_pct, True), one.series.metric, one.job or "", one.run, one.mended_run or ""
