"""The large derived tables, which lie beside each trace's facts."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

import tracewh
from samples.simulate import Job, write_job
from support import ingested, rows, value
from support.state import folder_of, summaries
from support.views import CATALOG
from tracewh.build import catch_up
from tracewh.store.commit import commit
from tracewh.store.on_disk import DiskStore

DETAILS = sorted(relation.family for relation in CATALOG.stored_as("detail"))
READERS = ("cause_slices", "launch_overhead", "critical_path")
WAITING = "SELECT count(*) FROM cause_slices WHERE cause = 'peer_wait'"


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    return sorted(write_job(tmp_path_factory.mktemp("ranks") / "job", Job(ranks=3, slow_rank=2)).iterdir())


def details_in(folder):
    return sorted(file.name.partition("-")[0] for file in folder.glob("*-*.parquet"))


def test_ranks_that_arrive_one_by_one_end_with_the_rows_of_all_at_once_and_no_old_files(ranks, tmp_path):
    warehouse = tracewh.open(tmp_path / "singly")
    for file in ranks:
        assert warehouse.ingest(file, run="job").ok
    assert summaries(warehouse, READERS) == summaries(ingested(tmp_path, *ranks, run="job"), READERS)
    assert value(warehouse, WAITING) > 0
    warehouse.refresh()
    assert [details_in(folder) for folder in warehouse.path.glob("traces/??/*")] == [DETAILS] * 3
    assert warehouse.verify().problems == []


def test_a_shell_sees_no_wait_for_a_rank_that_has_left_a_large_run(ranks, tmp_path, monkeypatch):
    monkeypatch.setattr(catch_up, "SMALL_RUN_EVENTS", 0)
    warehouse = ingested(tmp_path, *write_job(tmp_path / "job", Job(ranks=4, slow_rank=2)).iterdir())
    assert value(warehouse, WAITING) > 0
    warehouse.remove(value(warehouse, "SELECT trace_id FROM traces WHERE rank = 2"))
    assert rows(warehouse, "FROM stale_traces") == []
    assert value(warehouse, f"{WAITING} AND duration_ns > 100_000") == 0


@pytest.mark.parametrize("family", DETAILS)
def test_a_damaged_one_is_an_error_and_is_made_again(family, ranks, tmp_path):
    warehouse = ingested(tmp_path, ranks[0], run="job")
    before = summaries(warehouse, READERS)
    (file,) = folder_of(warehouse, "job").glob(f"{family}-*")
    data = bytearray(file.read_bytes())
    data[40] ^= 1
    file.write_bytes(data)
    with pytest.raises(tracewh.TracewhError, match="verify"):
        summaries(warehouse, READERS)
    assert warehouse.verify(set_aside=True).problems
    assert (summaries(warehouse, READERS), warehouse.verify().problems) == (before, [])


def test_a_copy_has_them_and_a_pruned_run_does_not(ranks, tmp_path):
    warehouse = ingested(tmp_path, *ranks, run="job")
    warehouse.copy(tmp_path / "copy")
    copy = tracewh.open(tmp_path / "copy")
    assert details_in(folder_of(copy, "job")) == DETAILS
    assert summaries(copy, READERS) == summaries(warehouse, READERS)
    ledger = summaries(warehouse, ["time_ledger"])
    warehouse.prune(before="2100-01-01")
    assert list(warehouse.path.glob("traces/??/*/*.parquet")) == []
    assert summaries(warehouse, ["time_ledger"]) == ledger


@pytest.mark.parametrize("order", ["earlier first", "later first"])
def test_two_ranks_that_are_ingested_at_once(order, tmp_path, monkeypatch):
    """Each writer has summarised the run as it found it, with three ranks and with four, before either commits that."""
    files = sorted(write_job(tmp_path / "job", Job(ranks=4, slow_rank=3)).iterdir())
    warehouse, adopt = ingested(tmp_path, *files[:2], run="job"), catch_up.adopt_runs
    ready, may_go = queue.SimpleQueue(), {}

    def paused(*arguments):
        ready.put(event := threading.Event())
        assert event.wait(120)
        adopt(*arguments)

    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as threads:
        patch.setattr(catch_up, "adopt_runs", paused)
        for file in files[2:]:
            writer = threads.submit(warehouse.ingest, file, run="job")
            may_go[writer] = ready.get(timeout=120)
        for writer in list(may_go)[:: 1 if order == "earlier first" else -1]:
            may_go[writer].set()
            assert writer.result().ok
    assert rows(warehouse, "FROM stale_traces") == []
    assert summaries(warehouse, READERS) == summaries(ingested(tmp_path / "at once", *files, run="job"), READERS)


def test_one_traces_details_are_never_renewed_without_its_runs(ranks, tmp_path):
    """An earlier release forgets them in each entry that it edits. Alone, a rank would seem to wait for no other."""
    warehouse = ingested(tmp_path, *ranks, run="job")
    before = summaries(warehouse, READERS)

    def forget(manifest):
        manifest.put(replace(max(manifest.of_runs(["job"]), key=lambda e: not e.run_summaries), details=[]))

    commit(DiskStore(warehouse.path), forget)
    assert summaries(warehouse, READERS) == before
    warehouse.refresh()
    assert [details_in(folder) for folder in warehouse.path.glob("traces/??/*")] == [DETAILS] * 3


def test_a_trace_that_loses_its_events_in_a_partly_pruned_run_loses_its_details_too(ranks, tmp_path):
    warehouse = ingested(tmp_path, *ranks, run="job")
    warehouse.prune(before="2100-01-01")
    assert warehouse.ingest(ranks[0], run="job", replace=True).ok
    (events,) = warehouse.path.glob("traces/??/*/events.parquet")
    events.write_bytes(b"")
    assert warehouse.verify(set_aside=True).remaining == []
    assert warehouse.read(lambda connection: connection.execute("SELECT count(*) FROM runs").fetchall()) == [(1,)]
