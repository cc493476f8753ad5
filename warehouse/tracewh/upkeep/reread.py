"""Read stored traces again from their sources, where those are still in place and unchanged."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from tracewh.catalog import Catalog
from tracewh.derive.options import DeriveOptions
from tracewh.ingest import pipeline
from tracewh.ingest.crew import local_crew
from tracewh.ingest.options import Options
from tracewh.ingest.report import LeftOut
from tracewh.location import bucket_url
from tracewh.store.entries import Entry
from tracewh.store.interface import Store


def reread(
    store: Store, catalog: Catalog, entries: Sequence[Entry], options: DeriveOptions
) -> tuple[set[str], list[LeftOut]]:
    """The ids of the traces that were read, and the sources that were not."""
    places = {entry.origin.source: _place_of(entry.origin.source) for entry in entries}
    wanted = Options(options, replace=True, reread=frozenset(entry.origin.digest for entry in entries))
    paths = sorted({place for place in places.values() if place})
    report = pipeline.ingest(store, catalog, paths, wanted, local_crew(None))
    read = {added.trace_id for added in report.added}
    refusals = {left.source: left.reason for left in (*report.refused, *report.passed_over)}
    found = {added.source for added in report.added}
    missed = dict.fromkeys(e.origin.source for e in entries if e.trace_id not in read and e.origin.source not in found)
    causes = ((source, refusals.get(source, "it has changed" if places[source] else "it is gone")) for source in missed)
    return read, [LeftOut(source, cause) for source, cause in causes]


def _place_of(source: str) -> str | None:
    """The file or folder itself, or the archive that it is in."""
    if bucket_url(source):
        return source
    path = Path(source)
    if not path.is_absolute():  # it was standard input
        return None
    return (
        source
        if os.path.isfile(path) or os.path.isdir(path)
        else next(filter(os.path.isfile, map(str, path.parents)), None)
    )
