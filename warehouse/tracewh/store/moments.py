"""The sums of `_moments`, in numpy. The macro is the reference, but its sorts would be a third of all summaries.

All lanes are laid end to end on one axis, so that nothing here is done for each of them.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from tracewh.limits import MAX_TIME_NS
from tracewh.store.connection import Connection

SUMMING = {"step_breakdown": False, "time_ledger": True}
"""The summaries that only add up the moments' lengths, and whether they have claims."""
EDGES_AT_ONCE = 1 << 17
WINDOW_BIT = 35
"""Above those of the claims and the three activities."""
LAID = """CREATE OR REPLACE TEMP TABLE laid AS
WITH windows AS (
  SELECT l.*, rank, step, window_start_ns, window_end_ns,
    min(window_start_ns) OVER lane AS low_ns, max(window_end_ns) OVER lane AS high_ns,
    dense_rank() OVER (ORDER BY l.run, l.trace_id, l.pid, device) AS lane
  FROM _lanes l
  JOIN step_windows s ON s.run = l.run AND s.trace_id = l.trace_id AND s.pid IS NOT DISTINCT FROM l.pid
  WHERE window_end_ns > window_start_ns
  WINDOW lane AS (PARTITION BY l.run, l.trace_id, l.pid, device)
)
SELECT *, (lane - 1) * max(high_ns::HUGEINT - low_ns) OVER () AS zero_ns FROM windows ORDER BY lane, window_start_ns"""
LANES = "(SELECT DISTINCT run, trace_id, pid, device, low_ns, high_ns, zero_ns::BIGINT AS zero_ns FROM laid) l"
PLACED = ", ".join(
    f"least(greatest({end}, low_ns), high_ns) - low_ns + zero_ns AS {end}" for end in ("start_ns", "end_ns")
)
WORK = f"""SELECT (CASE activity WHEN 'compute' THEN 34 WHEN 'communication' THEN 33 ELSE 32 END)::TINYINT AS bit,
  {PLACED}
FROM gpu_work w JOIN {LANES} ON l.run = w.run AND l.trace_id = w.trace_id AND l.device IS NOT DISTINCT FROM w.device"""
CLAIMS = f"""SELECT precedence::TINYINT AS bit, {PLACED}
FROM time_claims c JOIN slice_causes USING (cause) JOIN {LANES} ON l.run = c.run AND l.trace_id = c.trace_id
WHERE (c.pid IS NULL OR c.pid = l.pid) AND (c.device IS NULL OR c.device = l.device)"""
WINDOWS = "SELECT (window_start_ns - low_ns + zero_ns)::BIGINT, (window_end_ns - low_ns + zero_ns)::BIGINT FROM laid"
STAND_IN = """CREATE OR REPLACE TEMP MACRO _moments(given) AS TABLE
SELECT run, trace_id, pid, rank, device, step,
  CASE WHEN bits >> 34 > 0 THEN 'compute' WHEN bits >> 33 > 0 THEN 'communication' WHEN bits >> 32 > 0 THEN 'copy'
    ELSE 'idle' END AS state,
  bits & ((1::BIGINT << 32) - 1) AS claimed, 0::BIGINT AS start_ns, ns AS end_ns
FROM summed JOIN laid ON laid.rowid = place"""


@contextmanager
def summed_moments(connection: Connection, with_claims: bool) -> Iterator[None]:
    """For a while, a window's moments that are alike are one, which starts at 0."""
    connection.execute(LAID)
    if connection.execute(f"FROM laid WHERE zero_ns + high_ns - low_ns >= {MAX_TIME_NS} LIMIT 1").fetchall():
        yield  # they do not fit on one axis
        return
    windows = np.stack(list(connection.execute(WINDOWS).fetchnumpy().values()), axis=1).ravel()
    unions = [union for query in (WORK, CLAIMS)[: 1 + with_claims] for union in _unions(connection, query)]
    connection.register("summed", _sums(unions, windows))
    del unions
    connection.execute(STAND_IN)
    try:
        yield
    finally:
        connection.execute("DROP MACRO TABLE temp._moments")


def _unions(connection: Connection, query: str) -> Iterator[tuple[int, np.ndarray]]:
    """Each bit, with the times at which it is set and cleared in turn."""
    bits, starts, ends = map(np.asarray, connection.execute(query).fetchnumpy().values())
    for bit in np.flatnonzero(np.bincount(bits)).tolist():
        own = bits == bit
        # A union does not depend on which end belongs to which start.
        edges = np.stack([np.sort(starts[own]), np.sort(ends[own])], axis=1).ravel()
        is_apart = np.repeat(edges[2::2] > edges[1:-1:2], 2)
        yield bit, edges[np.concatenate([[True], is_apart, [True]])]


def _sums(unions: list[tuple[int, np.ndarray]], windows: np.ndarray) -> pa.Table:
    """For each window's place and set of bits, the time. A large trace may have several rows of each."""
    samples = (edges[EDGES_AT_ONCE::EDGES_AT_ONCE] for _, edges in unions)
    cuts = np.unique(np.concatenate([windows[:1], windows[-1:], *samples])).tolist()
    parts = [_sums_between([*unions, (WINDOW_BIT, windows)], *bounds) for bounds in itertools.pairwise(cuts)]
    keys, ns = np.concatenate([np.empty((2, 0), np.int64), *parts], axis=1)
    return pa.table({"place": keys >> (WINDOW_BIT + 1), "bits": keys & ((1 << WINDOW_BIT) - 1), "ns": ns})


def _sums_between(unions: list[tuple[int, np.ndarray]], low: int, high: int) -> np.ndarray:
    """One running sum has the bits, and above them counts the windows' edges: it is odd within a window."""
    times, changes = [np.array([low])], [np.zeros(1, np.int64)]
    for bit, edges in unions:
        first, stop = edges.searchsorted([low, high]).tolist()
        is_count = bit == WINDOW_BIT
        changes[0] += (first if is_count else first % 2) << bit
        times.append(edges[first:stop])
        changes.append(np.where(np.arange(first, stop) & (not is_count), -1 << bit, 1 << bit))
    order = (time := np.concatenate(times)).argsort(kind="stable")
    keys, lengths = np.concatenate(changes)[order].cumsum(), np.diff(time[order], append=high)
    counted = (lengths > 0) & (keys >> WINDOW_BIT & 1 == 1)
    distinct = pa.array(keys[counted]).dictionary_encode()
    ns = np.zeros(len(distinct.dictionary), np.int64)
    np.add.at(ns, distinct.indices.to_numpy(), lengths[counted])
    return np.stack([distinct.dictionary.to_numpy(), ns])
