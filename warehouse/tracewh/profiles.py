"""The summary of a profile that is in no warehouse."""

from __future__ import annotations

import tempfile
from pathlib import Path

from tracewh import catalog
from tracewh.ingest.looking import look
from tracewh.ingest.report import IngestReport
from tracewh.report import facts
from tracewh.store import layout
from tracewh.store.on_disk import DiskStore
from tracewh.user_sql.failures import plain_errors


def summary_of(path: str) -> tuple[IngestReport, facts.Record | None]:
    """There is none unless the path holds exactly one run, and nothing in it was refused."""
    with tempfile.TemporaryDirectory(prefix="tracewh-") as folder:
        store = DiskStore(Path(folder))
        with plain_errors(store):
            layout.create(store)
            return look(store, catalog.load(), path, facts.OF_SUMMARY, facts.summary)
