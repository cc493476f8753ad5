"""Write a query's result to a file."""

from __future__ import annotations

import os
from pathlib import Path

import duckdb

from tracewh.catalog.storage_sql import identifier
from tracewh.errors import UsageError

FORMATS = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv", ".json": "json", ".md": "markdown"}


def save(result: duckdb.DuckDBPyRelation, path: Path, format: str) -> None:
    from tracewh.report.rows import Rows, write_rows

    if format == "parquet":
        # Parquet has no 128-bit integer, and DuckDB would write a sum as a float.
        casts = ["::DECIMAL(38)" if str(kind) == "HUGEINT" else "" for kind in result.types]
        cells = (f"#{i + 1}{cast} AS {identifier(name)}" for i, (name, cast) in enumerate(zip(result.columns, casts)))
        result.project(", ".join(cells)).write_parquet(os.path.abspath(path), compression="zstd")
        return
    with path.open("w", encoding="utf-8", newline="") as out:
        write_rows(Rows.of(result), format, out)


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"the format of {path} is unknown; end its name in .parquet, .csv, .json or .md")
    return FORMATS[path.suffix.lower()]
