"""Hand freed memory back to the system. DuckDB's and numpy's allocators each keep theirs, so the peaks would add up."""

from __future__ import annotations

import ctypes
from contextlib import suppress

import duckdb


def from_numpy() -> None:
    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)


def from_duckdb(connection: duckdb.DuckDBPyConnection) -> None:
    """It does so only when its limit falls. No other query may be running."""
    ((limit,),) = connection.execute("SELECT current_setting('memory_limit')").fetchall()
    with suppress(duckdb.OutOfMemoryException):
        connection.execute("SET memory_limit = '40MB'")
    connection.execute(f"SET memory_limit = '{limit}'")
