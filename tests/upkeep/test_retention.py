"""prune, rm by selection, and copy."""

import shutil

import pytest

import tracewh
from samples.simulate import Job
from support import rows, value
from support.jobs import night, of_jobs

KEPT = ("run_metrics", "findings", "step_summary", "kernel_summary", "finding_gains", "traces")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    jobs = {f"n{n}": Job(speed=1.2 if n >= 6 else 1, sync_each_kernel=True, seed=n, time=night(n)) for n in range(9)}
    warehouse = of_jobs(tmp_path_factory.mktemp("retention"), **jobs)
    warehouse.label("n0", {"branch": "pr"})
    return warehouse


@pytest.fixture
def warehouse(original, tmp_path):
    return tracewh.open(shutil.copytree(original.path, tmp_path / "wh"))


def summaries(warehouse):
    return warehouse.read(lambda c: [sorted(map(str, c.execute(f"FROM {name}").fetchall())) for name in KEPT])


def stored_bytes(warehouse):
    return sum(file.stat().st_size for file in warehouse.path.glob("traces/[!!]*/*/*"))


def test_prune_keeps_the_history_and_says_what_is_gone(warehouse, caplog):
    before, size = summaries(warehouse), stored_bytes(warehouse)
    planned = warehouse.prune(night(7), dry_run=True)
    assert (len(planned.runs), stored_bytes(warehouse)) == (7, size)
    assert warehouse.prune(night(7)).bytes == planned.bytes == size - stored_bytes(warehouse)
    assert summaries(warehouse) == before
    assert warehouse.check("n6").causes[0].change_ns > 0
    assert "pruned" in [caveat["code"] for caveat in warehouse.summary("n1")["caveats"]]
    for asking in (lambda: rows(warehouse, "FROM kernels WHERE run = 'n1'"), lambda: warehouse.whatif("n1")):
        with pytest.raises(tracewh.TracewhError, match="n1 was pruned"):
            asking()
    assert (value(warehouse, "SELECT count(DISTINCT run) FROM kernels"), "7 runs are left out" in caplog.text) == (
        2,
        True,
    )
    assert (warehouse.verify().ok, warehouse.prune(night(7)).trace_ids) == (True, [])


def test_a_pruned_run_keeps_its_summaries_through_an_upgrade(warehouse, monkeypatch, tmp_path):
    before = summaries(warehouse)
    warehouse.prune(night(7))
    # Other peaks change the definition of the findings and of all that builds on them.
    (warehouse.path / "device_peaks.csv").write_text("model,dtype,flop_per_s,bytes_per_s\nunused,bf16,1e15,1e12\n")
    assert not list(warehouse.path.glob(f"batches/*/{warehouse.view('findings').stem}.parquet"))
    warehouse.refresh()
    assert (summaries(warehouse), rows(warehouse, "FROM stale_traces")) == (before, [])


def test_rm_takes_a_selection(warehouse):
    assert warehouse.remove(before=night(3), dry_run=True).runs == ["n0", "n1", "n2"]
    assert warehouse.remove(before=night(3), where={"branch": "pr"}).runs == ["n0"]
    assert len(warehouse.run_names()) == 8
    with pytest.raises(tracewh.UsageError, match="no run has a label brnach"):
        warehouse.remove(where={"brnach": "pr"})


def test_copy_goes_on_merges_and_keeps_namesakes_apart(warehouse, tmp_path):
    warehouse.prune(night(2))
    backup = tracewh.open(tmp_path / "backup")
    assert warehouse.copy(backup, where={"branch": "pr"}).runs == ["n0"]
    done = warehouse.copy(backup.path)
    assert (done.traces, done.already_there, summaries(backup)) == (8, 1, summaries(warehouse))
    backup.remove("n8")
    backup.label("n7", rename="n8")
    (name,) = warehouse.copy(backup).renamed.values()
    assert value(backup, "SELECT count(*) FROM kernels WHERE run = ?", name) == 48
    assert backup.verify().ok
