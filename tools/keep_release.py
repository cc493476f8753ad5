"""Keep a warehouse of this format version, which every later release must open. Each version's is written once."""

import hashlib
import json
import shutil
import tarfile
import tempfile
from pathlib import Path

import keep_pruned
import tracewh
from tracewh.store.layout import FORMAT_VERSION

REPOSITORY = Path(__file__).parents[1]
FIXTURES = REPOSITORY / "tests" / "fixtures"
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
    if not (archive := FIXTURES / f"format{FORMAT_VERSION}.tar.xz").exists():
        keep_warehouse(archive)
        keep_pruned.keep(FIXTURES / f"format{FORMAT_VERSION}_pruned.tar.xz")
