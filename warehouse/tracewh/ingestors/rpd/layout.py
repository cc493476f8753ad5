"""Which tables a file has, and which back end of the tracer wrote it.

There are three, which fill the same columns differently: roctracer, rocprofiler-sdk and CUPTI.
The file does not name it.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Collection
from typing import Literal

from tracewh.sources import sqlite

Backend = Literal["roctracer", "rocprofiler-sdk", "cupti"]
GRID_IN_WORK_ITEMS = ("hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel")
OPTIONAL_TABLES = {
    "rocpd_api_ops": ("api_id", "op_id"),
    "rocpd_kernelapi": (
        "api_ptr_id",
        "gridX",
        "gridY",
        "gridZ",
        "workgroupX",
        "workgroupY",
        "workgroupZ",
        "groupSegmentSize",
    ),
    "rocpd_copyapi": ("api_ptr_id", "size"),
}
LATER_COLUMNS = {"rocpd_kernelapi": ("stream",), "rocpd_copyapi": ("stream", "srcDevice", "dstDevice")}
"""Those of optional tables that may be missing."""


def relations(database: sqlite3.Connection, tables: Collection[str]) -> dict[str, str]:
    """The optional tables with all the columns that are read. What the file lacks is NULL."""
    found = {}
    for table, wanted in OPTIONAL_TABLES.items():
        present = {name.lower() for name in sqlite.column_names(database, table)} if table in tables else set()
        columns = (c if c.lower() in present else f"NULL AS {c}" for c in (*wanted, *LATER_COLUMNS.get(table, ())))
        found[table] = f"(SELECT {', '.join(columns)} {f'FROM {table}' if present else ''})"
    return found


def backend_of(database: sqlite3.Connection, tables: Collection[str]) -> Backend | None:
    """From the names that only one of them writes. rocprofiler-sdk came with schema 3."""

    def exists(query: str) -> bool:
        return database.execute(f"SELECT EXISTS (SELECT 1 FROM {query})").fetchone()[0]

    def named(*patterns: str) -> bool:
        return exists("rocpd_string WHERE " + " OR ".join(f"string GLOB '{pattern}'" for pattern in patterns))

    if named("ConcurrentKernel", "cudaLaunchKernel*") and not named("KernelExecution"):
        return "cupti"
    if named("RocprofDataSource::*", "MEMORY_COPY_*"):
        return "rocprofiler-sdk"
    if "rocpd_ustring" not in tables or named("hcc_activity_callback", "CopyHostToDevice", "CopyDeviceTo*", "Task"):
        return "roctracer"
    # Work-items come in whole workgroups, save in the launches that are given work-items.
    counts_blocks = "rocpd_kernelapi" in tables and exists(
        f"""rocpd_kernelapi JOIN rocpd_api api ON api.id = api_ptr_id JOIN rocpd_string call ON call.id = apiName_id
        WHERE gridX % workgroupX AND call.string NOT IN {GRID_IN_WORK_ITEMS}"""
    )
    return "roctracer" if counts_blocks else None
