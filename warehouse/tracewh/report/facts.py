"""The figures of one run that the summary and the report show. Each part is a query in `parts/`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tracewh.catalog.querying import records
from tracewh.catalog.storage_sql import literal
from tracewh.store.connection import Connection

Record = dict[str, Any]
PARTS = Path(__file__).with_name("parts")
TOP = 8
HAS_COUNTERS = "SELECT run FROM _manifest WHERE run = $1::VARCHAR AND contains(tables, ' kernel_metrics ')"
OF_SNAPSHOTS = ("memory", "memory_devices", "memory_growth", "out_of_memory")
OF_SUMMARY = (
    *("run_profiles", "_run_efficiency", "peak_memory", "_split", "phase_summary", "batch_summary", "findings"),
    *("finding_gains", "caveats", "measurements", "kernel_summary", "kernel_counters", "totals", "operator_summary"),
    *("_kernel_labels", "kernel_id", "phase_limits", "step_floors", "_printed_profiles"),
    *("_fullest_memory", "memory_owners", "memory_fragmentation", "memory_growth", "out_of_memory"),
)
"""What the parts of a summary read."""


def part_sql(name: str, run: str) -> str:
    """As it can be pasted into a shell."""
    return (PARTS / f"{name}.sql").read_text(encoding="utf-8").replace("$run", literal(run)).strip()


def part(connection: Connection, name: str, run: str) -> list[Record]:
    return records(connection, part_sql(name, run))


def summary(connection: Connection, run: str, top: int | None = TOP) -> Record:
    facts = {"run": run, **part(connection, "run", run)[0]}
    facts |= {
        name: part(connection, name, run)
        for name in ("split", "phases", "batches", "limits", "floors", "findings", "caveats", "measurements")
    }
    facts |= {name: part(connection, name, run)[:top] for name in ("kernels", "totals")}
    has_counters = connection.execute(HAS_COUNTERS, [run]).fetchall()
    facts["counters"] = part(connection, "counters", run)[:top] if has_counters else []
    if "torch_memory_snapshot" in (facts["formats"] or ()) and not facts["is_pruned"]:
        facts |= {name: part(connection, name, run) for name in OF_SNAPSHOTS}
    wants_operators = top is None or not facts["kernels"]
    operators = part(connection, "operators", run) if wants_operators else []
    return facts | {"operators": operators[:top] if any(row["name"] for row in operators) else []}
