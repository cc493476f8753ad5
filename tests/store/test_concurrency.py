"""Real processes: many at once, killed, and interrupted."""

import signal
import subprocess
import sys
import time

import pytest
from msgspec.structs import replace

import tracewh
from samples.simulate import Job, write_job
from support import ingested, rows, value
from support.jobs import write_kernels
from support.state import CONTENT, content, folder_of, leftovers
from tracewh.store import checkpoints, commit, sweep
from tracewh.store.on_disk import DiskStore


def start(*arguments):
    return subprocess.Popen([sys.executable, "-m", "tracewh", *map(str, arguments)], stderr=subprocess.PIPE, text=True)


def wait_for(condition, process):
    while not condition() and process.poll() is None:
        time.sleep(0.001)


def test_eight_ingests_into_a_new_warehouse_while_it_is_read(tmp_path):
    files = [write_kernels(tmp_path / f"{n}.json", n) for n in range(1, 10)]
    warehouse = tracewh.open(tmp_path / "wh")
    writers = [start("ingest", own, files[-1], "-j1", "-w", warehouse.path) for own in files[:8]]
    while any(writer.poll() is None for writer in writers):
        if (warehouse.path / "tracewh.json").exists():
            for run, _, own, gathered, _ in warehouse.fetch(CONTENT, lambda result: result.fetchall()):
                assert own == gathered == 1000 * int(run)
        time.sleep(0.1)
    assert [writer.wait() for writer in writers] == [0] * 8, [writer.stderr.read() for writer in writers]
    assert content(warehouse) == [(str(n), {}, 1000 * n, 1000 * n, "other") for n in range(1, 10)]
    assert leftovers(warehouse, is_patient=False) == []


@pytest.mark.parametrize(
    ("moment", "sent"),
    [
        ("staging/*/traces", signal.SIGKILL),
        ("staging/*/placed", signal.SIGKILL),
        ("staging/*/traces", signal.SIGINT),
    ],
)
def test_a_real_signal(moment, sent, tmp_path):
    for number in range(30):
        write_job(tmp_path / "in" / str(number), Job(steps=2, seed=number, noise=0.01))
    warehouse = ingested(tmp_path, tmp_path / "in" / "0.json")
    process = start("ingest", tmp_path / "in", "-w", warehouse.path)
    wait_for(lambda: any(warehouse.path.glob(moment)), process)
    process.send_signal(sent)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert rows(warehouse, "SELECT DISTINCT count(*) FROM kernels GROUP BY run") == [(16,)]
    assert warehouse.ingest(tmp_path / "in").ok
    assert (value(warehouse, "SELECT count(*) FROM kernels"), leftovers(warehouse)) == (30 * 16, [])


def test_a_read_starts_again_when_its_trace_is_removed(tmp_path):
    warehouse = ingested(tmp_path, write_kernels(tmp_path / "a.json", 5), write_kernels(tmp_path / "b.json", 7))

    def count_twice(connection):
        traces = connection.execute("SELECT count(*) FROM traces").fetchone()
        if "a" in warehouse.run_names():
            warehouse.remove("a")
        return traces + connection.execute("SELECT count(*) FROM kernels").fetchone()

    assert warehouse.read(count_twice) == (1, 1)


def test_a_query_keeps_the_files_of_a_trace_that_is_removed_under_it(tmp_path):
    warehouse = ingested(tmp_path, write_kernels(tmp_path / "a.json", 5), write_kernels(tmp_path / "b.json", 7))
    folder = folder_of(warehouse, "a")
    assert warehouse.fetch("SELECT count(*) FROM kernels", lambda r: warehouse.remove("a") and r.fetchall()) == [(2,)]
    assert folder.exists()
    warehouse.label("b", {"k": "v"})
    assert leftovers(warehouse) == []


def test_a_writer_that_loses_a_race_edits_the_newer_state(tmp_path):
    warehouse, tries = ingested(tmp_path, write_kernels(tmp_path / "a.json", 5)), []

    def add_label(manifest):
        (entry,) = manifest.find("run", "a")
        tries.append(entry.labels)
        if len(tries) == 1:
            warehouse.label("a", {"first": "1"})
        manifest.put(replace(entry, labels=entry.labels | {"second": "2"}))

    commit.commit(DiskStore(warehouse.path), add_label)
    assert (tries, content(warehouse)[0][1]) == ([{}, {"first": "1"}], {"first": "1", "second": "2"})


def test_a_new_view_during_an_ingest_stops_neither(tmp_path):
    warehouse = ingested(tmp_path, write_kernels(tmp_path / "a.json", 5))

    def query_meanwhile(*_):
        (warehouse.path / "queries").mkdir()
        (warehouse.path / "queries/mine.sql").write_text("-- storage: summary\nSELECT run, duration_ns FROM kernels")
        assert rows(warehouse, "FROM mine") == [("a", 5000)]

    assert warehouse.ingest(write_kernels(tmp_path / "b.json", 7), jobs=1, progress=query_meanwhile).ok
    assert rows(warehouse, "FROM mine") == [("a", 5000), ("b", 7000)]


def test_batches_and_commits_are_merged_and_no_trace_is_seen_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_EVERY", 3)
    monkeypatch.setattr(sweep, "GRACE_SECONDS", 0)
    warehouse = tracewh.open(tmp_path / "wh")
    for n in range(1, 6):
        warehouse.ingest(write_kernels(tmp_path / f"{n}.json", n), jobs=1)
        assert [row[3] for row in rows(warehouse, CONTENT)] == [1000 * us for us in range(1, n + 1)]
    assert value(warehouse, "SELECT count(DISTINCT batch) FROM stored_traces") <= 3
    assert len(list(warehouse.path.glob("log/*.parquet"))) <= 4
    assert (warehouse.verify().problems, leftovers(warehouse)) == ([], [])
