"""A checksum inside a Parquet file, so that the file can be checked by itself.

It lies just before the footer, where readers of Parquet never look. It covers the file's name too, so one file cannot
pass for another. Files of version 0.1 have none.
"""

from __future__ import annotations

from pathlib import Path

from isal.isal_zlib import crc32

from tracewh.catalog.storage_sql import TRACES_FOLDER
from tracewh.store import disk

MAGIC = b"PAR1"
MARK = b"tracewh crc32 "
SEAL_BYTES = len(MARK) + 8


def sealed(name: str, data: bytes) -> bytes:
    start = _footer_start(data)
    body, footer = memoryview(data)[:start], memoryview(data)[start:]
    return b"".join([body, _seal(name, body, footer), footer])


def seal_file(name: str, file: Path) -> None:
    disk.write(file, sealed(name, file.read_bytes()))


def is_sealed(data: bytes) -> bool:
    start = _footer_start(data)
    return start >= SEAL_BYTES and data.startswith(MARK, start - SEAL_BYTES)


def is_intact(name: str, data: bytes) -> bool:
    """Of a file without a seal, only the two ends can be checked."""
    start = _footer_start(data)
    if not is_sealed(data):
        return start > 0 and data.startswith(MAGIC) and data.endswith(MAGIC)
    body, footer = memoryview(data)[: start - SEAL_BYTES], memoryview(data)[start:]
    return data[start - SEAL_BYTES : start] == _seal(name, body, footer)


def _seal(name: str, body: memoryview, footer: memoryview) -> bytes:
    # A trace's folder has another name in a copy of the warehouse.
    label = name.rpartition("/")[2] if name.startswith(TRACES_FOLDER) else name
    return MARK + b"%08x" % crc32(footer, crc32(body, crc32(label.encode())))


def _footer_start(data: bytes) -> int:
    """A Parquet file ends with its footer, that footer's length in four bytes, and the magic number."""
    return len(data) - 8 - int.from_bytes(data[-8:-4], "little")
