"""The summaries of a large trace take short cuts, which must change no row."""

import pytest

import tracewh
from samples.simulate import Job, write_job
from support import SAMPLES
from support.views import CATALOG
from tracewh.catalog.storage_sql import comparable
from tracewh.replay import model, stretches
from tracewh.store import moments, summary_plan, workspace

CHECKED = ("step_breakdown", "time_ledger", "findings", "_trace_costs", "step_efficiency")


def differences(warehouse, names):
    def compare(connection):
        for summary in (CATALOG.relations[name] for name in names):
            cells = ", ".join(map(comparable, summary.columns))
            stored, fresh = (
                connection.execute(f"SELECT {cells} FROM {view} ORDER BY ALL").fetchall()
                for view in (summary.name, summary.afresh)
            )
            if not stored or stored != fresh:
                yield summary.name

    return warehouse.read(lambda connection: list(compare(connection)))


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(summary_plan, "MANY_EVENTS", 0)
    monkeypatch.setattr(summary_plan, "LARGE_FILE_EVENTS", 0)
    monkeypatch.setattr(stretches, "ROWS_AT_ONCE", 50)
    monkeypatch.setattr(model, "MANY_EVENTS", 0)
    monkeypatch.setattr(model, "POINTS_AT_ONCE", 100)
    monkeypatch.setattr(moments, "EDGES_AT_ONCE", 7)


def test_short_cuts_give_the_views_rows(as_if_large, tmp_path):
    warehouse = tracewh.open(tmp_path / "wh")
    assert warehouse.ingest(SAMPLES / "pytorch", SAMPLES / "nsight-systems", SAMPLES / "xla").ok
    assert differences(warehouse, CHECKED) == []
    on_path = "SELECT trace_id, pid, step, sum(duration_ns) FROM critical_path GROUP BY ALL ORDER BY ALL"
    walls = "SELECT trace_id, pid, step, wall_ns FROM step_summary WHERE wall_ns > 0 ORDER BY ALL"
    assert warehouse.sql(on_path).fetchall() == warehouse.sql(walls).fetchall()


def test_lanes_that_do_not_fit_on_one_axis_go_to_sql(as_if_large, monkeypatch, tmp_path):
    monkeypatch.setattr(moments, "MAX_TIME_NS", 1000)
    monkeypatch.setattr(moments, "_sums", None)
    warehouse = tracewh.open(tmp_path / "wh")
    assert warehouse.ingest(write_job(tmp_path / "job", Job(ranks=2))).ok
    assert differences(warehouse, ["time_ledger"]) == []


def test_a_query_that_does_not_fit_gets_more_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(workspace, "FIRST_MEMORY_MB", 12)
    warehouse = tracewh.open(tmp_path / "wh")
    assert warehouse.ingest(write_job(tmp_path / "job", Job())).ok
    assert differences(warehouse, ["time_ledger"]) == []
