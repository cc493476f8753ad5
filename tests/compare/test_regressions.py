"""A regression stays open until it is mended or accepted."""

from itertools import pairwise

import duckdb
import pytest

import tracewh
from support import command, command_json, ingested, rows
from support.jobs import night, write_steps
from tracewh.compare.regressions import recent_rises, regressions_in
from tracewh.compare.results import ChangePoint, Point, Series, SeriesKey, Trend

STATES = "SELECT job, run, metric, round(change_pct), state FROM regressions ORDER BY run"


def trend_of(levels, metric="step_wall_ns", unit="ns"):
    """Of a history that has these levels, each from a run that is named by its place."""
    key = SeriesKey(metric=metric, unit=unit, hardware=None, ranks=1, basis=None)
    points = [Point(run=str(n), time=night(n), value=v, labels={}, time_source="given") for n, v in enumerate(levels)]
    changes = [
        ChangePoint(metric=metric, unit=unit, before=a.value, after=b.value, run=b.run, time=b.time, labels={},
                    previous_run=a.run, series=key, diff_runs=(a.run, b.run))
        for a, b in pairwise(points)
    ]  # fmt: skip
    return Trend([Series(key=key, points=points, changes=changes)])


def states_of(*history):
    trend = trend_of(*history)
    assert recent_rises(trend) == []
    return {int(one.run): one.mended_run and int(one.mended_run) for one in regressions_in(trend)}


@pytest.mark.parametrize(
    ("levels", "mended_at"),
    [
        ([100, 90], {}),
        ([100, 110], {1: None}),
        ([100, 110, 101], {1: 2}),
        ([100, 110, 105], {1: None}),
        ([100, 110, 105, 100], {1: 3}),
        ([100, 110, 80], {1: 2}),
        ([100, 120, 130, 120], {1: None, 2: 3}),
        ([100, 120, 130, 110], {1: 3, 2: None}),
        ([100, 120, 130, 100], {1: 3, 2: 3}),
        ([100, 120, 110, 115, 95], {1: 4, 3: 4}),
        ([100, 110, 100, 110], {1: 2, 3: None}),
    ],
)
def test_a_later_gain_mends_the_regression_that_it_takes_back(levels, mended_at):
    assert states_of(levels) == mended_at


def test_a_fall_in_throughput_is_the_regression():
    assert states_of([100, 120, 90], "tokens_per_s", None) == {2: None}


@pytest.mark.parametrize(("level", "state"), [(104, "accepted"), (135, "open")])
def test_accepting_a_small_rise_does_not_accept_a_large_one(level, state):
    trend = trend_of([100, level])
    trend.series[0].points[0].labels["accepted.step_wall_ns"] = "3.5%"
    assert [one.state for one in regressions_in(trend)] == [state]


@pytest.fixture
def warehouse(tmp_path):
    """It is 20% slower on nights 5 to 9, and 10% slower from night 15 on."""
    for n in range(20):
        extra = 20 if 5 <= n < 10 else 10 if n >= 15 else 0
        write_steps(tmp_path / f"in/bert-{n:02}.json", {"gemm": 60 + extra, "norm": 40}, n)
    return ingested(tmp_path, tmp_path / "in")


def in_a_shell(warehouse, query=STATES):
    with duckdb.connect(warehouse.path / "warehouse.duckdb", read_only=True) as shell:
        return shell.execute(query).fetchall()


def test_a_regression_is_open_until_it_is_accepted(warehouse):
    mended, last = ("bert", "bert-05", "step_wall_ns", 20, "mended"), ("bert", "bert-15", "step_wall_ns", 10)
    assert in_a_shell(warehouse) == rows(warehouse, STATES) == [mended, (*last, "open")]
    listed = command_json("regressions", "-w", warehouse.path)
    assert [(one["run"], one["state"], one["causes"][0]["name"]) for one in listed] == [
        ("bert-15", "open", "gemm"), ("bert-05", "mended", "gemm"),
    ]  # fmt: skip
    check = command("check", "bert-19", "-w", warehouse.path)
    assert check.returncode == 0
    assert "From bert-15" in check.stdout.partition("Open regressions")[2]
    assert warehouse.check("bert-14").open_regressions == []

    with pytest.raises(tracewh.TracewhError, match="no regression began at bert-18; the open ones began at bert-15"):
        warehouse.accept("bert-18")
    assert command("accept", "bert-15", "-w", warehouse.path).returncode == 0
    assert in_a_shell(warehouse) == rows(warehouse, STATES) == [mended, (*last, "accepted")]
    assert warehouse.check("bert-19").open_regressions == []
    warehouse.prune("2030-01-01")
    assert in_a_shell(warehouse) == [mended, (*last, "accepted")]
    warehouse.accept("bert-15", undo=True)
    assert in_a_shell(warehouse) == [mended, (*last, "open")]


def test_a_shell_never_shows_old_regressions_and_a_mistyped_filter_is_no_all_clear(warehouse):
    old = (file := warehouse.path / "regressions.json").read_bytes()
    warehouse.remove(*(f"bert-{n}" for n in range(15, 20)))
    assert b"bert-15" not in file.read_bytes()
    file.write_bytes(old)
    assert in_a_shell(warehouse, "SELECT run, state FROM regressions") == [(None, "unknown: run `tracewh regressions`")]
    assert rows(warehouse, "SELECT run FROM regressions") == [("bert-05",)]
    warehouse.regressions()
    assert in_a_shell(warehouse, "SELECT run FROM regressions") == [("bert-05",)]
    with pytest.raises(tracewh.TracewhError, match="no run has job=bret; the values of job are bert"):
        warehouse.regressions(where={"job": "bret"})


def test_the_view_finds_among_the_labelled_runs_what_the_command_finds(tmp_path):
    """Only with the runs of the old branch is there a rise."""
    opened = tracewh.open(tmp_path / "traces.wh")
    for branch, nights, gemm in (("old", range(5), 60), ("new", range(5, 10), 80)):
        files = [write_steps(tmp_path / f"bert-{n}.json", {"gemm": gemm, "norm": 40}, n) for n in nights]
        opened.ingest(files, labels={"branch": branch})
    assert [row["run"] for row in opened.show("regressions")] == ["bert-5"]
    assert (
        opened.show("regressions", where={"branch": "new"}) == list(opened.regressions(where={"branch": "new"})) == []
    )
