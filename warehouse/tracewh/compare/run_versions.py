"""Which recorded versions and clocks differ between two runs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from tracewh.catalog.querying import records
from tracewh.compare.results import VersionChange
from tracewh.store.connection import Connection

SAME_CLOCK_PCT = 3
"""Clocks are measured, and so are never quite equal."""


class RunVersions:
    def __init__(self, connection: Connection, runs: Sequence[str]) -> None:
        query = "FROM run_versions WHERE run IN (SELECT unnest($1::VARCHAR[]))"
        self._of_run = {row.pop("run"): row for row in records(connection, query, [list(runs)])}

    def changes(self, before: str, after: str) -> Iterator[VersionChange]:
        """What only one run records is not known to have changed."""
        for name, old in self._of_run[before].items():
            new = self._of_run[after][name]
            if old is None or new is None or old == new:
                continue
            if not name.endswith("_hz"):
                yield VersionChange(name=name, before=old, after=new)
            elif not math.isclose(old, new, rel_tol=SAME_CLOCK_PCT / 100):
                yield VersionChange(name=name, before=f"{old / 1e6:.0f} MHz", after=f"{new / 1e6:.0f} MHz")
