"""Many versions of a kernel side by side, each a run of replayed kernels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import msgspec

from tracewh.catalog.querying import records
from tracewh.compare.results import Version, Versions, change_pct
from tracewh.compare.series import order_of
from tracewh.errors import TracewhError, UsageError
from tracewh.store.connection import Connection

RELATIONS = ("run_profiles", "_replayed_kernels", "_replayed_traits", "_counter_means")
ORDERS = ("name", "time", "given")
CLOCK_PCT = 3
QUERY = """
WITH named AS (
  SELECT *, count(DISTINCT run) OVER (PARTITION BY name, shape) = count(DISTINCT run) OVER (PARTITION BY name) AS in_all
  FROM _replayed_kernels WHERE call_ns IS NOT NULL AND contains(lower(name), lower($1::VARCHAR))
), chosen AS (
  -- A capture may lack one of a kernel's launch sizes. Then those count that all its versions have.
  FROM named QUALIFY in_all OR NOT bool_or(in_all) OVER (PARTITION BY name)
), longest AS (
  SELECT *, sum(call_ns) OVER runs AS whole_ns, count(*) OVER runs AS kernels,
    if(count(spread_ns) OVER runs = kernels, sqrt(sum(spread_ns ** 2) OVER runs), NULL) AS whole_spread_ns
  FROM chosen
  WINDOW runs AS (PARTITION BY run)
  QUALIFY row_number() OVER (PARTITION BY run ORDER BY call_ns DESC, position) = 1
), clocks AS (
  SELECT run, name, shape, avg(value) AS sm_clock_hz FROM _counter_means WHERE metric = 'sm_clock_hz' GROUP BY ALL
)
SELECT run, time, hardware, name, coalesce(short_name, name) AS short_name, shape, kernels, longest.launches,
  whole_ns AS call_ns, whole_spread_ns AS spread_ns, limiter, top_stall, compute_pct, memory_pct, achieved_pct,
  registers, flop_per_s, flop_per_s / nullif(dram_bytes_per_s, 0) AS flop_per_byte, peak_flop_per_s, peak_bytes_per_s,
  sm_clock_hz
FROM longest
JOIN run_profiles USING (run)
LEFT JOIN _replayed_traits USING (run, name, shape)
LEFT JOIN clocks USING (run, name, shape)
QUALIFY row_number() OVER (PARTITION BY run ORDER BY trace_id) = 1
"""


def versions(connection: Connection, runs: Sequence[str], kernel: str | None, order: str) -> Versions:
    if order not in ORDERS:
        raise UsageError(f"--order must be one of {', '.join(ORDERS)}")
    rows = records(connection, QUERY, [kernel or ""])
    found = sorted(msgspec.convert(rows, list[Version]), key=lambda one: _place(one, runs, order))
    lacking = "timed, replayed kernel" + (f" with {kernel} in its name" if kernel else "")
    if not found:
        raise TracewhError(
            f"no run has a {lacking}; `versions` needs profiles with hardware counters, as from Nsight Compute"
        )
    best = min(found, key=lambda one: one.call_ns)
    for previous, one in zip([None, *found], found):
        one.is_best = one is best
        one.change_pct = change_pct(previous.call_ns, one.call_ns) if previous else None
        one.speedup = found[0].call_ns / one.call_ns if one.call_ns else None
    left_out = [run for run in runs if all(one.run != run for one in found)]
    warnings = [f"left out, without a {lacking}: {', '.join(left_out)}"] if left_out else []
    return Versions(versions=found, best=best.run, warnings=[*warnings, *_warnings(found, best)])


def _place(one: Version, runs: Sequence[str], order: str) -> Any:
    return runs.index(one.run) if order == "given" else order_of(one.time if order == "time" else datetime.min, one.run)


def _warnings(found: Sequence[Version], best: Version) -> Iterator[str]:
    if len(gpus := sorted({one.hardware for one in found if one.hardware})) > 1:
        yield f"the GPUs differ: {', '.join(gpus)}"
    clocks = [one.sm_clock_hz for one in found if one.sm_clock_hz]
    if clocks and max(clocks) > min(clocks) * (1 + CLOCK_PCT / 100):
        yield f"the SM clocks differ, from {min(clocks) / 1e6:,.0f} to {max(clocks) / 1e6:,.0f} MHz"
    if any(one.kernels > 1 for one in found):
        yield (
            "where a version has several kernels, its time is that of one launch of each, at the sizes that "
            "all versions have, and the rest is of the longest; --kernel chooses some"
        )
    close = []
    for one in found:
        spreads = (one.spread_ns, best.spread_ns)
        margin_ns = best.call_ns / 50 if None in spreads else 2 * sum(spread or 0 for spread in spreads)
        if one is not best and one.call_ns - best.call_ns <= margin_ns:
            close.append(one.run)
    if close:
        yield f"too close to {best.run} to be told from it: {', '.join(close)}"
