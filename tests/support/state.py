"""What a reader sees of a warehouse, and what lies in it unused."""

from support import rows, value
from tracewh.store import sweep
from tracewh.store.on_disk import DiskStore

# From a trace's own files, the gathered summaries and the manifest: all three must agree on what there is.
CONTENT = """SELECT run, labels, own, gathered, classes FROM (SELECT DISTINCT run, labels FROM stored_traces)
    FULL JOIN (SELECT run, sum(duration_ns) AS own, min(class) AS classes FROM kernels GROUP BY run) USING (run)
    FULL JOIN (SELECT run, sum(total_ns) AS gathered FROM kernel_summary GROUP BY run) USING (run) ORDER BY run"""


def content(warehouse):
    return warehouse.fetch(CONTENT, lambda result: result.fetchall())


def folder_of(warehouse, run):
    """Of the run's first trace."""
    return warehouse.path / value(warehouse, "SELECT min(folder) FROM _manifest WHERE run = ?", run)


def batch_of(warehouse, run):
    return warehouse.path / "batches" / str(value(warehouse, "SELECT min(batch) FROM stored_traces WHERE run = ?", run))


def leftovers(warehouse, is_patient=True):
    """Without patience, what is only kept a while for open shells is cleared first."""
    if not is_patient:
        sweep.sweep(DiskStore(warehouse.path), is_patient=False)
    query = "SELECT unnest([folder, 'batches/' || batch]) FROM _manifest"
    named = {"traces/!/!", "batches/!", *(folder for (folder,) in warehouse.fetch(query, lambda r: r.fetchall()))}
    found = (path for pattern in ("traces/*/*", "batches/*", "staging/*") for path in warehouse.path.glob(pattern))
    return sorted({path.relative_to(warehouse.path).as_posix() for path in found} - named)


def files_of(warehouse):
    return {path: path.read_bytes() for path in warehouse.path.rglob("*") if path.is_file()}


KEPT = ("run_metrics", "findings", "step_summary", "kernel_summary", "queue_summary", "finding_gains", "traces")


def summaries(warehouse, names=KEPT):
    """The rows that a pruned run keeps too. A sum of floats may differ in its last digits."""

    def rounded(cell):
        return float(f"{cell:.6g}") if isinstance(cell, float) else cell

    def read(connection):
        found = {name: connection.execute(f"FROM {name}").fetchall() for name in names}
        return {name: sorted(str([*map(rounded, row)]) for row in rows) for name, rows in found.items()}

    return warehouse.read(read)


def said(warehouse):
    """What users have said of each trace."""
    return rows(warehouse, "SELECT run, trace_id, labels, time, is_pruned FROM stored_traces ORDER BY run, trace_id")


def relative(warehouse, path):
    return path.relative_to(warehouse.path).as_posix()
