"""Nsight Systems timelines: a SQLite export, a report that `nsys` can export, or a JSON extract of an export."""

from __future__ import annotations

from collections.abc import Iterator

from tracewh.ingestors.base.api import Capture, Item
from tracewh.ingestors.nsys_export import extract, report
from tracewh.ingestors.nsys_export.database import plain_name
from tracewh.ingestors.nsys_export.reading import read_export
from tracewh.ingestors.nsys_export.twins import group
from tracewh.sources import sqlite
from tracewh.sources.source import Source

__all__ = ["PRIORITY", "group", "read", "recognise"]

PRIORITY = 20
OWN_TABLES = {"StringIds", "META_DATA_EXPORT", "EXPORT_META_DATA", "CUPTI_ACTIVITY_KIND_KERNEL", "NVTX_EVENTS"}


def recognise(source: Source) -> bool:
    if sqlite.is_sqlite(source):
        return bool(OWN_TABLES.intersection(map(plain_name, sqlite.table_names(source))))
    return source.raw_head.startswith(report.MAGIC) or extract.is_extract(source)


def read(capture: Capture) -> Iterator[Item]:
    source, mapper = capture.source, capture.map_in_threads
    if source.raw_head.startswith(report.MAGIC):
        return read_export(report.export(source, capture.scratch), "nsys_sqlite", mapper)
    if not sqlite.is_sqlite(source):
        return read_export(extract.as_export(source, capture.scratch), "nsys_json", mapper)
    return read_export(source.path, "nsys_sqlite", mapper)
