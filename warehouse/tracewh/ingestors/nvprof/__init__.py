"""nvprof, NVIDIA's profiler before Nsight: its database, and what it prints as text or CSV, anywhere in a log."""

from __future__ import annotations

from collections.abc import Iterator

from tracewh.ingestors.base.api import Capture, Item
from tracewh.ingestors.base.signs import NVPROF
from tracewh.ingestors.nvprof import database, printed
from tracewh.ingestors.nvprof.scanner import Table, scan
from tracewh.sources import sqlite, text
from tracewh.sources.source import Source, mapped

# Before Nsight Systems, whose tables have the same names.
PRIORITY = 15


def recognise(source: Source) -> bool:
    if sqlite.is_sqlite(source):
        return database.is_of_nvprof(sqlite.table_names(source))
    if not source.is_text or text.BARE_JSON.match(source.head) or not source.head:
        return False
    with mapped(source.path) as data:
        if NVPROF.message and any(NVPROF.message.lines(data)):
            return True
        is_announced = any(NVPROF.opening.lines(data))
    # A spreadsheet may have changed the case or order of the headings, but then they stand at the top.
    lines = source.lines() if is_announced else text.decode(source.head).splitlines()
    return any(next(found.rows, None) if isinstance(found, Table) else found.opens_results for found in scan(lines))


def read(capture: Capture) -> Iterator[Item]:
    return (database if sqlite.is_sqlite(capture.source) else printed).read(capture.source)
