"""However the runner goes about it, it builds the same rows."""

import json

import pytest

import tracewh
from samples.simulate import Job, write_job
from support import SAMPLES, ingested, rows, value
from support.state import summaries
from support.views import CATALOG
from tracewh.build import runner, slices, sources
from tracewh.profiles import summary_of
from tracewh.replay import model, stretches
from tracewh.report.rows import to_json

PROFILES = (SAMPLES / "pytorch", SAMPLES / "nsight-systems", SAMPLES / "xla")
CHECKED = ("cause_slices", "launch_overhead", "critical_path", "time_ledger", "findings", "finding_gains")
DEEPEST = 6


@pytest.fixture(scope="module")
def as_usual(tmp_path_factory):
    return summaries(ingested(tmp_path_factory.mktemp("usual"), *PROFILES), CHECKED)


def test_a_huge_trace_is_built_in_parts(as_usual, monkeypatch, tmp_path):
    monkeypatch.setattr(runner, "HUGE_EVENTS", 0)
    monkeypatch.setattr(sources, "LARGE_FILE_EVENTS", 0)
    monkeypatch.setattr(slices, "ROWS_AT_ONCE", 7)
    monkeypatch.setattr(stretches, "ROWS_AT_ONCE", 50)
    monkeypatch.setattr(model, "MANY_EVENTS", 0)
    monkeypatch.setattr(model, "POINTS_AT_ONCE", 100)
    assert summaries(ingested(tmp_path, *PROFILES), CHECKED) == as_usual


def test_lanes_that_do_not_fit_on_one_axis_get_several(as_usual, monkeypatch, tmp_path):
    monkeypatch.setattr(slices, "AXIS_NS", 1000)
    assert summaries(ingested(tmp_path, *PROFILES), CHECKED) == as_usual


def test_a_query_is_planned_only_if_its_input_has_rows(monkeypatch, tmp_path):
    planned, store = set(), runner.Build._store

    def noted(build, cursor, relation, query):
        if query == relation.sql:
            planned.add(relation.name)
        store(build, cursor, relation, query)

    monkeypatch.setattr(runner.Build, "_store", noted)
    ingested(tmp_path, SAMPLES / "nsight-compute/counters_raw.csv")
    assert "kernel_faults" in planned
    assert "collectives" not in planned


def test_a_query_that_does_not_fit_gets_more_memory(as_usual, monkeypatch, tmp_path):
    monkeypatch.setattr(runner, "FIRST_MEMORY_MB", 12)
    assert summaries(ingested(tmp_path, *PROFILES), CHECKED) == as_usual


@pytest.mark.parametrize(
    "sample", ["pytorch/ddp", "nsight-systems/train.sqlite", "nsight-compute/counters_raw.csv", "pytorch-tables"]
)
def test_the_summary_of_a_file_is_that_of_its_run(sample, tmp_path):
    report, found = summary_of(str(SAMPLES / sample))
    assert figures_of(found) == figures_of(ingested(tmp_path, SAMPLES / sample).summary(*report.runs))


def figures_of(summary):
    """DuckDB adds floats in the order in which its threads finish, which moves the last digit of a sum."""
    return json.loads(to_json(summary), parse_float=lambda text: f"{float(text):.11g}")


def test_a_users_summary_sees_keys_as_text_and_the_warehouses_folder(tmp_path):
    warehouse = tracewh.open(tmp_path / "wh")
    (warehouse.path / "queries").mkdir(parents=True)
    (warehouse.path / "queries/mine.sql").write_text(
        "-- Mine?\n-- storage: summary\n"
        "SELECT run, run[:2] AS begins, tracewh_root() AS root, count(*) AS n FROM kernels GROUP BY run"
    )
    assert warehouse.ingest(write_job(tmp_path / "job", Job(steps=2))).ok
    kernels = value(warehouse, "SELECT count(*) FROM kernels")
    assert rows(warehouse, "SELECT begins, root, n FROM mine") == [("jo", str(warehouse.path), kernels)]


def test_no_chain_of_unstored_views_is_deep():
    """DuckDB plans a view anew wherever it is named, so a query's plan grows with every level. Store one of them."""
    depths = {}
    for name, relation in CATALOG.relations.items():
        below = max((depths[source] for source in relation.depends_on), default=0)
        is_stored = relation.kind == "table" or relation.is_built or relation.reads
        depths[name] = 0 if is_stored else below + bool(relation.kind == "view" or relation.columns)
    assert {name: depth for name, depth in depths.items() if depth > DEEPEST} == {}
    assert max(depths.values()) == DEEPEST, "lower the limit"
