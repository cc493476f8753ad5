"""A fault of tracewh's own costs the file that it strikes, in whichever stage."""

import pytest

import tracewh
from support import rows
from support.jobs import kernel, write_kernels, write_trace
from tracewh.build import batch


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate(("a", "bad", "c"), 1):
        write_kernels(tmp_path / "in" / f"{name}.json", number)
    return tmp_path


def fail_to_build(monkeypatch, error, is_struck):
    def compute(task):
        if is_struck(task.entries):
            raise error
        return real(task)

    real = batch.compute_here
    monkeypatch.setattr(batch, "compute_here", compute)


def has_bad(entries):
    return any(entry.run == "bad" for entry in entries)


def test_while_the_tables_are_built(folder, monkeypatch):
    fail_to_build(monkeypatch, ValueError("shapes differ"), has_bad)
    warehouse = tracewh.open(folder / "w.wh")
    report = warehouse.ingest(folder / "in", jobs=1)
    (refused,) = report.refused
    assert refused.source.endswith("bad.json")
    assert "which is a bug (ValueError at " in refused.reason
    assert rows(warehouse, "SELECT run, busy_ns FROM gpu_time ORDER BY run") == [("a", 1000), ("c", 3000)]


def test_a_full_disk_is_blamed_on_no_file(folder, monkeypatch):
    fail_to_build(monkeypatch, OSError(28, "No space left on device"), has_bad)
    with pytest.raises((OSError, tracewh.TracewhError), match="No space left"):
        tracewh.open(folder / "w.wh").ingest(folder / "in", jobs=1)


def test_while_a_run_is_summarised_after_its_commit(tmp_path, monkeypatch, caplog):
    warehouse = tracewh.open(tmp_path / "w.wh")
    warehouse.ingest(write_trace(tmp_path / "0.json", kernel("k", 1, 1)), run="job", jobs=1)
    fail_to_build(monkeypatch, ValueError("shapes differ"), lambda entries: len(entries) == 2)
    report = warehouse.ingest(write_trace(tmp_path / "1.json", kernel("k", 1, 2)), run="job", jobs=1)
    assert (report.runs, report.refused) == (["job"], [])
    assert "run job is stored, but has no summaries" in caplog.text
