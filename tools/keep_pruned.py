"""Keep a warehouse with pruned runs, and the rows that its release read from it. They can never be computed again."""

import json
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import tracewh
from samples.simulate import Job, write_job

OWN_SUMMARY = """-- storage: summary
SELECT run, max(duration_ns) AS longest_ns FROM kernels JOIN runs USING (run) GROUP BY run
"""
SECRET = "kept-by-this-release-only"
QUERIES = (
    "SELECT run, trace_id, time, labels, is_pruned FROM stored_traces",
    "SELECT run, trace_id, name, calls, total_ns FROM kernel_summary",
    "SELECT run, trace_id, step, wall_ns, compute_ns FROM step_summary",
    "SELECT run, finding, cost_ns::BIGINT, evidence FROM findings JOIN runs USING (run) WHERE is_pruned",
    "SELECT run, finding, gain_ns::BIGINT FROM finding_gains JOIN runs USING (run) WHERE is_pruned",
    "SELECT run, value::BIGINT FROM run_metrics WHERE metric = 'step_wall_ns'",
    "SELECT run, longest_ns FROM longest",
)


def rows_of(warehouse):
    return {query: sorted(map(repr, warehouse.fetch(query, lambda result: result.fetchall()))) for query in QUERIES}


def keep(archive):
    with tempfile.TemporaryDirectory() as folder:
        warehouse = tracewh.open(Path(folder, "kept.wh"))
        (warehouse.path / "queries").mkdir(parents=True)
        (warehouse.path / "queries" / "longest.sql").write_text(OWN_SUMMARY)
        for night in range(1, 5):
            time, ranks = datetime(2025, 1, night, tzinfo=UTC), 2 if night == 2 else 1
            job = Job(steps=3, ranks=ranks, sync_each_kernel=True, noise=0.01, seed=night, time=time)
            written = write_job(Path(folder, f"n{night}"), job)
            for file in sorted(written.iterdir()) if ranks > 1 else [written]:  # each rank in a batch of its own
                file.write_text(json.dumps({"GITHUB_TOKEN": SECRET, **json.loads(file.read_text())}))
                warehouse.ingest(file, run=f"n{night}")
        warehouse.prune("2025-01-04")
        warehouse.label("n1", {"commit": "9f3c"}, rename="first")
        archive.with_name(archive.name.replace(".tar.xz", ".json")).write_text(
            json.dumps(rows_of(warehouse), indent=1) + "\n"
        )
        (warehouse.path / "reserve").unlink()  # it is only room, and does not compress
        with tarfile.open(archive, "w:xz") as packed:
            packed.add(warehouse.path, "kept.wh")
