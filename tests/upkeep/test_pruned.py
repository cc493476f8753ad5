"""The summaries of a pruned run are never computed again from no events."""

import pytest

import tracewh
from samples.simulate import Job, write_job
from support import SAMPLES, rows, value
from support.jobs import night
from support.places import on_both
from support.state import batch_of, relative, said, summaries

MINE = "-- storage: summary\nSELECT run, {}(duration_ns) AS ns FROM kernels JOIN device_models USING (run) GROUP BY run"
PEAKS = b"model,dtype,flop_per_s,bytes_per_s\nunused,bf16,1e15,1e12\n"


def sources(warehouse, run):
    return [source for (source,) in rows(warehouse, "SELECT source FROM traces WHERE run = ? ORDER BY rank", run)]


@on_both
def test_no_trace_joins_or_leaves_a_pruned_run(place):
    warehouse = place.open()
    warehouse.prune(night(3))
    before = said(warehouse), summaries(warehouse)
    report = warehouse.ingest(next((SAMPLES / "nsight-compute").glob("*.csv")), run="n0", jobs=1)
    assert (report.added, "run n0 was pruned" in report.refused[0].reason) == ([], True)
    one_rank = value(warehouse, "SELECT min(trace_id) FROM traces WHERE run = 'n1'")
    for act in (
        lambda: warehouse.label(one_rank, move_to="elsewhere"),
        lambda: warehouse.label("n3", move_to="n0"),
        lambda: warehouse.label("n0", move_to="n3"),
        lambda: warehouse.label("n0", move_to="n2"),
        lambda: warehouse.remove(one_rank),
    ):
        with pytest.raises(tracewh.TracewhError, match="was pruned, so its summaries cannot be computed again"):
            act()
    warehouse.label("n1", move_to="elsewhere")
    warehouse.label("elsewhere", rename="n1")
    assert ((said(warehouse), summaries(warehouse)), warehouse.verify().problems) == (before, [])


def test_a_late_rank_starts_a_run_of_its_own(places, tmp_path):
    first, second, late = sorted(write_job(tmp_path / "job", Job(steps=3, ranks=3, slow_rank=1)).iterdir())
    warehouse = places().open()
    warehouse.ingest(first, second, jobs=1)
    warehouse.prune("now")
    assert warehouse.ingest(late, jobs=1).ok
    assert rows(warehouse, "SELECT traces, is_pruned FROM runs ORDER BY traces") == [(1, False), (2, True)]


@pytest.mark.parametrize("order", [1, -1])
def test_events_come_back_one_rank_at_a_time(place, order):
    warehouse, names = place.open(), ("findings", "run_metrics", "kernel_summary")
    before, (one, other) = summaries(warehouse, names), sources(warehouse, "n1")[::order]
    warehouse.prune(night(3))
    assert warehouse.ingest(one, replace=True, jobs=1).ok
    assert summaries(warehouse, names) == before
    warehouse.refresh()
    assert (summaries(warehouse, names), warehouse.verify().problems) == (before, [])
    assert len(warehouse.prune(night(3)).trace_ids) == 1
    assert warehouse.ingest(other, replace=True, jobs=1).ok and summaries(warehouse, names) == before
    assert warehouse.ingest(one, replace=True, jobs=1).ok and summaries(warehouse, names) == before
    assert value(warehouse, "SELECT count(*) FROM kernels WHERE run = 'n1'") == 2 * 3 * 9


def test_a_users_summary_outlives_an_upgrade_and_an_edit(place):
    warehouse = place.open()
    place.write("queries/mine.sql", MINE.format("max").encode())
    before = rows(warehouse, "FROM mine ORDER BY run")
    warehouse.prune(night(3))
    place.write("device_peaks.csv", PEAKS)  # as an upgrade does, it changes a view that this one builds on
    assert rows(warehouse, "FROM mine ORDER BY run") == before
    place.write("queries/mine.sql", MINE.format("min").encode())
    assert [run for run, _ in rows(warehouse, "FROM mine")] == ["n3"]
    warehouse.refresh()
    place.write("queries/mine.sql", MINE.format("max").encode())
    assert rows(warehouse, "FROM mine ORDER BY run") == before


def test_rows_that_were_cast_for_an_upgrade_are_made_again(place):
    warehouse, before = place.open(), summaries(place.open())
    warehouse.prune(night(3))
    original = warehouse.view("findings").stem
    place.write("device_peaks.csv", PEAKS)
    assert summaries(warehouse) == before
    for stem in (warehouse.view("findings").stem, original):  # each stands in for the other
        place.harm(f"{relative(warehouse, batch_of(warehouse, 'n0'))}/{stem}.parquet", "flip")
        found = warehouse.verify(set_aside=True)
        assert (found.ok, found.lost, summaries(warehouse)) == (False, [], before)
