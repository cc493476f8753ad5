import shutil
from datetime import datetime

import pyarrow.parquet as pq
import pytest

import tracewh
from support import SAMPLES, command, ingested, rows, value
from support.jobs import write_kernels
from support.state import batch_of, content, folder_of, leftovers


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upkeep")
    return ingested(
        folder, write_kernels(folder / "alpha.json", 5), write_kernels(folder / "beta.json", 7), labels={"old": "1"}
    )


@pytest.fixture
def warehouse(original, tmp_path):
    return tracewh.open(shutil.copytree(original.path, tmp_path / "wh"))


def totals(warehouse):
    return [(run, own, gathered) for run, _, own, gathered, _ in content(warehouse)]


def test_labels_and_time(warehouse):
    warehouse.label("alpha", {"commit": "9f3"}, unset=["old"], time="2020-02-03")
    found = rows(warehouse, "SELECT labels, time, time_source FROM runs WHERE run = 'alpha'")
    assert found == [({"commit": "9f3"}, datetime(2020, 2, 3), "given")]
    assert value(warehouse, "SELECT labels FROM runs WHERE run = 'beta'") == {"old": "1"}


def test_a_rename_never_merges_but_a_move_does(warehouse):
    with pytest.raises(tracewh.TracewhError, match="already"):
        warehouse.label("alpha", rename="beta")
    warehouse.label("alpha", rename="gamma")
    assert totals(warehouse) == [("beta", 7000, 7000), ("gamma", 5000, 5000)]
    warehouse.label(value(warehouse, "SELECT trace_id[:8] FROM traces WHERE run = 'beta'"), move_to="gamma")
    assert (totals(warehouse), leftovers(warehouse)) == ([("gamma", 12000, 12000)], [])


def test_rm_takes_all_or_nothing_and_leaves_no_rows_behind(warehouse, tmp_path):
    with pytest.raises(tracewh.TracewhError, match="did you mean beta"):
        warehouse.remove("alpha", "betta")
    warehouse.remove("alpha")
    assert (totals(warehouse), leftovers(warehouse)) == ([("beta", 7000, 7000)], [])
    assert sum(pq.read_metadata(file).num_rows for file in warehouse.path.glob("batches/*/traces-*")) == 1
    assert warehouse.ingest(write_kernels(tmp_path / "alpha.json", 5)).runs == ["alpha"]


def test_refresh_applies_new_rules_to_kernels_and_printed_totals(tmp_path):
    warehouse = ingested(tmp_path, SAMPLES / "pytorch" / "decode.json", SAMPLES / "pytorch-tables")
    others = "SELECT sum(hash(k)) FROM (SELECT * EXCLUDE (class) FROM kernels) k"
    before = value(warehouse, others)
    (warehouse.path / "kernel_classes.toml").write_text('[[rule]]\nclass = "mine"\npattern = "."\n')
    done = warehouse.refresh()
    assert done.reclassified == done.traces > 1
    assert rows(warehouse, "SELECT DISTINCT basis, class FROM kernel_summary ORDER BY 1") == [
        ("aggregate", "mine"),
        ("timeline", "mine"),
    ]
    assert (value(warehouse, others), warehouse.verify().problems, warehouse.refresh().reclassified) == (before, [], 0)


@pytest.mark.parametrize("file", ["events.parquet", "record.json.gz"])
@pytest.mark.parametrize("harm", ["flip", "delete"])
def test_a_damaged_trace_is_named_and_can_be_set_aside(warehouse, file, harm):
    path = folder_of(warehouse, "alpha") / file
    data = path.read_bytes()
    path.unlink() if harm == "delete" else path.write_bytes(data[:20] + bytes([data[20] ^ 1]) + data[21:])
    (problem,) = warehouse.verify().problems
    assert (problem.run, problem.is_lost, file in problem.problem) == ("alpha", True, True)
    assert warehouse.verify(set_aside=True).set_aside == [problem.trace_id]
    assert (totals(warehouse), warehouse.verify().problems) == ([("beta", 7000, 7000)], [])
    assert len(list(warehouse.path.glob("set_aside/*/kernels.parquet"))) == 1


def test_refresh_does_not_bless_a_damaged_trace(warehouse):
    (folder_of(warehouse, "alpha") / "events.parquet").unlink()
    with pytest.raises(tracewh.TracewhError, match="run alpha is damaged"):
        warehouse.refresh()


@pytest.mark.parametrize(
    "pattern",
    ["batches/[1-9]*/kernel_summary-*", "batches/!/traces-*", "warehouse.duckdb", "traces/??/*/kernels.parquet"],
)
def test_what_follows_from_the_traces_is_made_again(warehouse, pattern):
    next(warehouse.path.glob(pattern)).write_bytes(b"torn")
    failed = command("verify", "-w", warehouse.path)
    assert (failed.returncode, "tracewh refresh" in failed.stderr) == (1, True)
    warehouse.refresh()
    assert (totals(warehouse), warehouse.verify().problems) == ([("alpha", 5000, 5000), ("beta", 7000, 7000)], [])


def test_a_query_on_a_damaged_file_points_to_verify(warehouse):
    (folder_of(warehouse, "alpha") / "kernels.parquet").write_bytes(b"torn")
    with pytest.raises(tracewh.QueryError, match="tracewh verify"):
        warehouse.fetch("FROM kernels", lambda result: result.fetchall())


def test_a_damaged_gathered_file_blocks_no_writer(warehouse):
    next(batch_of(warehouse, "alpha").glob("kernel_summary-*")).write_bytes(b"torn")
    warehouse.remove("alpha")
    warehouse.refresh()
    assert (totals(warehouse), warehouse.verify().problems) == ([("beta", 7000, 7000)], [])


@pytest.mark.parametrize("harm", ["delete", "tear"])
def test_a_damaged_log_is_an_error_and_is_mended(warehouse, harm):
    warehouse.label("alpha", rename="a/50%")
    commit = warehouse.path / "log" / "000000000001.parquet"
    commit.unlink() if harm == "delete" else commit.write_bytes(b"torn")
    with pytest.raises(tracewh.TracewhError, match="tracewh verify"):
        totals(warehouse)
    assert warehouse.verify(set_aside=True).set_aside == []
    assert (totals(warehouse), leftovers(warehouse)) == ([("a/50%", 5000, 5000), ("beta", 7000, 7000)], [])
    assert (value(warehouse, "SELECT labels FROM runs WHERE run = 'beta'"), warehouse.verify().ok) == (
        {"old": "1"},
        True,
    )


def test_a_log_restored_from_a_backup_loses_no_trace(warehouse, tmp_path):
    backup = shutil.copytree(warehouse.path / "log", tmp_path / "log")
    warehouse.label("alpha", rename="renamed")
    warehouse.ingest(write_kernels(tmp_path / "gamma.json", 9))
    warehouse.refresh(run="beta", step_pattern="other")
    shutil.rmtree(warehouse.path / "log")
    backup.rename(warehouse.path / "log")
    found = warehouse.verify(set_aside=True)
    assert ({problem.run for problem in found.problems} >= {"beta", "gamma"}, found.set_aside) == (True, [])
    # The refresh has written a new batch for alpha too, which remembers its new name.
    assert totals(warehouse) == [("beta", 7000, 7000), ("gamma", 9000, 9000), ("renamed", 5000, 5000)]
    assert warehouse.verify().problems == []
