"""Record what every later release must keep: the public names, and a warehouse of this format version.

Names are only ever added to the list. A format version's warehouse is written once.
"""

import dataclasses
import hashlib
import inspect
import json
import shutil
import tarfile
import tempfile
from pathlib import Path

import typer

import keep_pruned
import tracewh
from tracewh import catalog
from tracewh.cli import app
from tracewh.compare import results
from tracewh.ingest import report
from tracewh.replay.results import Prediction, WhatIf
from tracewh.report.export import Exported
from tracewh.store.layout import FORMAT_VERSION
from tracewh.upkeep.refresh import Refreshed
from tracewh.upkeep.verify import Problem, Verified

REPOSITORY = Path(__file__).parents[1]
FIXTURES = REPOSITORY / "tests" / "fixtures"
NAMES = FIXTURES / "public_names.txt"
RESULTS = (
    *(results.Cause, results.MetricChange, results.Diff, results.Check, results.ChangePoint),
    *(results.Series, results.SeriesKey, results.Point, Prediction, WhatIf),
    *(report.IngestReport, report.Added, report.LeftOut, Exported, Refreshed, Verified, Problem),
)
# What the profilers and the user said, which no later release may change. All else may be corrected.
RECORDED_FACTS = (
    "SELECT run, trace_id, time, time_source, labels FROM stored_traces",
    "SELECT trace_id, source, format, captured_at, ingested_at, origin_ns, rank, world_size, partial, events "
    "FROM traces",
    "SELECT trace_id, event_id, kind, category, name, name_id, tid, device, stream, start_ns, duration_ns, args "
    "FROM events",
    "SELECT trace_id, event_id, basis, name, device, stream, start_ns, duration_ns, mean_of, grid_x, grid_y, grid_z, "
    "block_x, block_y, block_z, blocks, threads, registers, accum_registers, scalar_registers, wave_size, "
    "shared_bytes, reported_occupancy_pct, graph_node_id FROM kernels",
    "SELECT trace_id, event_id, name, correlation_id, pid, tid, start_ns, duration_ns FROM runtime_calls",
    "SELECT trace_id, event_id, kind, direction, host_memory, bytes, start_ns, duration_ns FROM transfers",
    "SELECT trace_id, event_id, name, start_ns, duration_ns FROM graph_runs",
    "SELECT trace_id, gpu_event_id, call_event_id, correlation_id FROM correlations",
    "SELECT trace_id, name, time_ns, value, unit, device, pid FROM counters",
    "SELECT trace_id, event_id, name, metric, value, unit, text FROM kernel_metrics",
    "SELECT trace_id, event_id, name, section, level, speedup_pct, advice FROM kernel_advice",
    "SELECT trace_id, device, name, vendor, arch, sm_count, memory_bytes, warp_size, max_threads_per_sm, "
    "max_blocks_per_sm, registers_per_sm, shared_bytes_per_sm FROM devices",
    "SELECT trace_id, metric, value, unit, ok FROM measurements",
    "SELECT trace_id, pid, rank, host FROM processes",
    "SELECT trace_id, pid, tid, name FROM threads",
    "SELECT trace_id, row_id, kind, name, calls, total_ns, mean_ns, median_ns, min_ns, max_ns, stddev_ns, "
    "self_host_ns, host_ns, self_device_ns, device_ns, bytes, report, figures FROM totals",
    "SELECT trace_id, code, count FROM diagnostics WHERE severity IN ('repair', 'loss')",
)


def public_names():
    return {*_command_names(), *_python_names(), *_sql_names()}


def _command_names():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"command {name}"
        yield from (f"command {name} {flag}" for option in command.params for flag in option.opts if flag[0] == "-")


def _python_names():
    members = {f"tracewh.{name}": getattr(tracewh, name) for name in tracewh.__all__}
    members |= {f"Warehouse.{name}": member for name, member in vars(tracewh.Warehouse).items() if name[0] != "_"}
    for name, member in members.items():
        yield f"python {name}"
        parameters = inspect.signature(member).parameters.values() if inspect.isfunction(member) else []
        for position, p in enumerate(parameters):
            yield f"python {name} {p.name}" + f" at {position}" * (p.kind == p.POSITIONAL_OR_KEYWORD)
    for kind in RESULTS:
        fields = getattr(kind, "__struct_fields__", None) or [field.name for field in dataclasses.fields(kind)]
        yield from (f"python {kind.__name__}.{name}" for name in fields)


def _sql_names():
    for relation in (r for r in catalog.load().relations.values() if not r.name.startswith("_")):
        yield f"sql {relation.name}" + f"({', '.join(relation.parameters)})" * (relation.kind == "macro")
        yield from (f"sql {relation.name}.{column.name}" for column in relation.columns)


def digest(warehouse, query):
    rows = sorted(map(repr, warehouse.fetch(query, lambda result: result.fetchall())))
    return f"{len(rows)} rows, {hashlib.sha256(repr(rows).encode()).hexdigest()[:16]}"


def keep_warehouse(archive):
    with tempfile.TemporaryDirectory() as folder:
        samples = shutil.copytree(REPOSITORY / "ingest_samples", Path(folder, "samples"))
        warehouse = tracewh.open(Path(folder, "kept.wh"))
        warehouse.ingest(*(path for path in sorted(samples.iterdir()) if path.name != "nightly"), labels={"kept": "é"})
        warehouse.label("ddp", rename="it's/50% [renamed]", time="2025-01-02")
        (warehouse.path / "reserve").unlink()  # it is only room, and does not compress
        with tarfile.open(archive, "w:xz") as packed:
            packed.add(warehouse.path, "kept.wh")
        record_facts(warehouse, archive)


def record_facts(warehouse, archive):
    """As the release that wrote the warehouse reads them."""
    held = {query: digest(warehouse, query) for query in RECORDED_FACTS}
    facts_file(archive).write_text(json.dumps(held, indent=1) + "\n")


def facts_file(archive):
    return archive.with_name(archive.name.replace(".tar.xz", "_facts.json"))


if __name__ == "__main__":
    listed = set(NAMES.read_text().splitlines()) if NAMES.exists() else set()
    NAMES.write_text("".join(f"{name}\n" for name in sorted(listed | public_names())))
    if not (archive := FIXTURES / f"format{FORMAT_VERSION}.tar.xz").exists():
        keep_warehouse(archive)
        keep_pruned.keep(FIXTURES / f"format{FORMAT_VERSION}_pruned.tar.xz")
