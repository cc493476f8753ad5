"""Tell a failure that one file brings on from one that any file would meet, and put it into words."""

from __future__ import annotations

import traceback
from pathlib import Path

import duckdb

from tracewh.errors import TracewhError

OF_THE_COMMAND = (
    TracewhError,
    OSError,
    duckdb.IOException,
    duckdb.InterruptException,
    duckdb.BinderException,
    duckdb.CatalogException,
)
"""While tables are built, these come from the warehouse, the disk, the user or a view's text, and not from a file."""


def reason_of_build(error: Exception) -> str:
    """Why a capture's tables could not be built."""
    first_line = str(error).partition("\n")[0]
    if isinstance(error, duckdb.DataError):
        return f"its figures are too large to add up ({first_line})"
    if isinstance(error, (MemoryError, duckdb.OutOfMemoryException)):
        return f"there is too little memory to summarise it ({first_line or type(error).__name__})"
    return reason_of_bug(error)


def reason_of_bug(error: Exception) -> str:
    cause = f"{type(error).__name__} at {_last_place_of_ours(error)}: {error}"
    return f"tracewh failed on it, which is a bug ({cause.splitlines()[0]})"


def _last_place_of_ours(error: Exception) -> str:
    """A line inside Arrow or numpy says nothing about the fault."""
    package = Path(__file__).parents[1]
    frames = traceback.extract_tb(error.__traceback__)
    last = [frame for frame in frames if Path(frame.filename).is_relative_to(package)][-1]
    return f"{Path(last.filename).relative_to(package)}:{last.lineno}"
