"""Compare runs of replayed kernels by the call, as the number of launches is an accident of the capture."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from tracewh.catalog.querying import records
from tracewh.compare.phases import students_t
from tracewh.compare.results import Cause, CounterChange, Diff, KernelPair, change_pct
from tracewh.errors import UsageError
from tracewh.names import nearest
from tracewh.store.connection import Connection

METRIC = "kernel_call_ns"
UNKNOWN_NOISE = "the noise is unknown, as that takes two or more launches of a kernel in each run"
SLIGHT_PCT = 1
"""Kernels with less of the time than this cast no doubt on the whole."""
ARGUMENTS = "$1::VARCHAR, $2::VARCHAR, $3::VARCHAR[], $4::VARCHAR[]"


def fill_in(connection: Connection, result: Diff, wanted: Mapping[str, str]) -> None:
    """The pairs of kernels and their counters. Any two runs with replayed kernels have them."""
    olds = [kernel_named(connection, result.before_run, text) for text in wanted]
    news = [kernel_named(connection, result.after_run, text) for text in wanted.values()]
    if len(set(olds)) < len(olds) or len(set(news)) < len(news):
        raise UsageError("a kernel can be in only one pair; name each kernel in at most one --pair")
    query = "SELECT DISTINCT run FROM _replayed_kernels WHERE run IN ($1::VARCHAR, $2::VARCHAR)"
    runs = [result.before_run, result.after_run]
    if len(records(connection, query, runs)) < len(set(runs)):
        return
    result.pairs = _pairs(connection, result.before_run, result.after_run, olds, news)
    rows = records(connection, f"FROM _diff_counters({ARGUMENTS}) WHERE has_moved", [*runs, olds, news])
    result.counters = msgspec.convert(rows, list[CounterChange])
    result.warnings += _clock_warnings(result.counters)


def kernel_named(connection: Connection, run: str, text: str) -> str:
    """The replayed kernel with this name, short name or id, or else the only one whose name holds the text."""
    query = "SELECT DISTINCT name, short_name, kernel_id(name) FROM _replayed_kernels WHERE run = $1 ORDER BY name"
    rows = connection.execute(query, [run]).fetchall()
    found = [row[0] for row in rows if text == row[0]] or [row[0] for row in rows if text in row]
    found = found or [row[0] for row in rows if text in row[0]]
    if not found:
        raise UsageError(f"{run} has no replayed kernel {text}{nearest(text, [row[1] or row[0] for row in rows])}")
    if len(found) > 1:
        choices = "; ".join(f"{row[2]} for {row[0][:80]}" for row in rows if row[0] in found[:5])
        raise UsageError(f"{text} fits {len(found)} kernels of {run}; to choose one, write {choices}")
    return str(found[0])


def _pairs(
    connection: Connection, before: str, after: str, olds: Sequence[str] = (), news: Sequence[str] = ()
) -> list[KernelPair]:
    rows = records(connection, f"FROM _kernel_pairs({ARGUMENTS})", [before, after, list(olds), list(news)])
    pairs = msgspec.convert(rows, list[KernelPair])
    for pair in pairs:
        pair.change_pct, pair.noise_pct = change_pct(pair.before_ns, pair.after_ns), _noise_pct([pair])
    return pairs


def judge(result: Diff) -> None:
    """After `fill_in`, for two runs that are measured by the call."""
    paired = [pair for pair in result.pairs if pair.change_pct is not None]
    result.causes, result.noise_pct = [c for c in map(_cause, result.pairs) if c.change_ns], _noise_pct(paired)
    doubts = list(doubts_of(result))
    result.warnings += doubts
    if result.change_pct is None or doubts:
        return
    if result.noise_pct is not None and abs(result.change_pct) > result.noise_pct:
        result.verdict = "slower" if result.change_pct > 0 else "faster"
    elif result.noise_pct is not None or result.change_pct == 0:
        result.verdict = "same"


def lone_sizes(result: Diff) -> list[KernelPair]:
    """Launch sizes that only one capture holds, of a kernel that both have."""
    names = {name for pair in result.pairs if pair.paired_by for name in (pair.old_name, pair.new_name)}
    return [pair for pair in result.pairs if not pair.paired_by and (pair.old_name or pair.new_name) in names]


def doubts_of(result: Diff) -> Iterator[str]:
    """Why the change of the whole may not be one of the code."""
    paired = [pair for pair in result.pairs if pair.change_pct is not None]
    before, after = sum(p.before_ns or 0 for p in paired), sum(p.after_ns or 0 for p in paired)
    if min(before / (result.before or 1), after / (result.after or 1)) < 1 - SLIGHT_PCT / 100:
        alone = len(result.pairs) - len(paired)
        rest = f"those that both have changed by {change_pct(before, after) or 0:+.1f}%" if paired else "none is paired"
        sizes = [f"{p.old_name or p.new_name} at {p.old_shape or p.new_shape}" for p in lone_sizes(result)]
        hint = f"one lacks {sizes[0]}" if sizes else "`diff --pair OLD=NEW` pairs a renamed one"
        yield f"{alone} of the kernels {'is' if alone == 1 else 'are'} timed in only one run, and {rest}; {hint}"
    clock_pct = max((abs(c.change_pct or 0) for c in result.counters if c.unit == "hz"), default=0)
    if clock_pct > abs(result.change_pct or 0):
        yield "the clocks differ by more than the time does"


def renamed(connection: Connection, found: list[Cause], before: str, after: str) -> list[Cause]:
    """The causes of a change in a history, with each kernel that is gone joined to the new one that it became."""
    gone, new = ({cause.name: cause for cause in found if cause.change == how} for how in ("gone", "new"))
    for pair in _pairs(connection, before, after) if gone and new else ():
        if pair.old_name in gone and pair.new_name in new:
            old, cause = gone.pop(pair.old_name), new.pop(pair.new_name)
            cause.before_ns, cause.before_calls, cause.renamed_from = old.before_ns, old.before_calls, old.name
            cause.change_ns, old.change_ns = cause.after_ns - cause.before_ns, 0
            cause.change = "slower" if cause.change_ns > 0 else "faster"
    return sorted((cause for cause in found if cause.change_ns), key=lambda cause: -abs(cause.change_ns))


def _cause(pair: KernelPair) -> Cause:
    before, after = round(pair.before_ns or 0), round(pair.after_ns or 0)
    how = "slower" if after > before else "faster"
    return Cause(
        name=pair.new_name or pair.old_name or "",
        change_ns=after - before,
        change="new" if pair.before_ns is None else "gone" if pair.after_ns is None else how,
        before_ns=before,
        after_ns=after,
        before_calls=pair.before_launches,
        after_calls=pair.after_launches,
        renamed_from=pair.old_name if pair.is_renamed else None,
        kind="kernel",
        is_noise=pair.noise_pct is not None and abs(pair.change_pct or 0) <= pair.noise_pct,
    )


def _noise_pct(pairs: Sequence[KernelPair]) -> float | None:
    """The change of their sum that the spread between launches makes once in a hundred times (Welch's test)."""
    whole = sum(pair.before_ns or 0 for pair in pairs)
    sides, unknown_ns = [], 0.0
    for pair in pairs:
        if pair.before_spread_ns is None or pair.after_spread_ns is None:
            unknown_ns += pair.before_ns or 0
        else:
            sides.append((pair.before_spread_ns, pair.before_launches or 0))
            sides.append((pair.after_spread_ns, pair.after_launches or 0))
    if not whole or unknown_ns > whole * SLIGHT_PCT / 100:
        return None
    variance = sum(spread**2 / count for spread, count in sides)
    if not variance:
        return 0.0
    freedom = variance**2 / sum((spread**2 / count) ** 2 / (count - 1) for spread, count in sides)
    return 100 * students_t(round(freedom)) * math.sqrt(variance) / whole


def _clock_warnings(counters: Sequence[CounterChange]) -> Iterator[str]:
    clocks = {one.metric: one for one in reversed(counters) if one.unit == "hz"}
    for one in clocks.values():
        yield (
            f"the {one.label} differs: {one.before / 1e6:,.0f} MHz against {one.after / 1e6:,.0f} MHz, "
            "which changes the time too"
        )
