"""A timeline's facts are kept in the file of `events`, beside what is derived from them.

A file of their own would take two thirds more room, and a join would slow every scan. So the file has every column
that the ingestor yielded, and one that derivation may change has its given values under another name.
"""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tracewh.ingestors.base.facts import TIMELINE

PREFIX = "given_"
REASSIGNED = ("pid", "rank")
TIMES = ("start_ns", "duration_ns")
"""These are only ever withdrawn, and seldom, so a given time is kept only where the stored one differs."""
SELDOM_CHANGED = (*TIMES, "device")
"""Likewise a device, which is renumbered only where merged ranks share its number."""
TYPES = TIMELINE | {PREFIX + name: TIMELINE[name] for name in (*REASSIGNED, *SELDOM_CHANGED)}


def beside(derived: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    kept = {PREFIX + name if name in (*REASSIGNED, *TIMES) else name: column for name, column in given.items()}
    for name in given.keys() & TIMES:
        is_same = pc.equal(given[name], derived[name]).fill_null(False)
        kept[PREFIX + name] = pc.if_else(is_same, pa.scalar(None, pa.int64()), given[name])
    return kept | derived


def timeline_of(events: pa.Table) -> pa.Table:
    """The rows as the ingestor yielded them."""
    stored = dict(zip(events.column_names, events.columns))
    given = {name: column for name, column in stored.items() if name in TIMELINE and name not in REASSIGNED}
    given |= {name: stored[PREFIX + name] for name in REASSIGNED if PREFIX + name in stored}
    given |= {
        name: pc.coalesce(stored[PREFIX + name], stored[name]) for name in SELDOM_CHANGED if PREFIX + name in stored
    }
    return pa.table(given)
