"""`tracewh show` as a table for people, and as CSV for programs."""

import csv

import pytest

from support import command, ingested
from support.jobs import write_kernels
from support.views import CATALOG
from tracewh.report.column_units import with_unit


@pytest.mark.parametrize(
    ("column", "value", "shown"),
    [
        ("total_ns", 1500, "1.50 µs"),
        ("peak_pct", 35.04, "35.0%"),
        ("bytes", 1536, "1.50 KiB"),
        ("flop", 8246337208320.0, "8.25 TFLOP"),
        ("tflop_per_s", 0.5, "500 GFLOP/s"),
        ("peak_flop_per_s", 1.307e15, "1.31 PFLOP/s"),
        ("bus_gb_per_s", 999.7, "1 TB/s"),
        ("peak_bytes_per_s", 3.35e12, "3.35 TB/s"),
        ("calls", 12345, "12,345"),
        ("window_start_ns", 1234567, 1234567),
        ("event_id", 12345, 12345),
        ("total_ns", None, None),
        ("total_ns", float("inf"), float("inf")),
    ],
)
def test_a_column_s_name_gives_its_unit(column, value, shown):
    assert with_unit(column, value) == shown


def test_the_columns_that_a_view_puts_first_exist():
    for view in CATALOG.relations.values():
        assert set(view.show) <= {column.name for column in view.columns}, view.name


def test_a_table_leads_with_what_matters_and_csv_stays_exact(tmp_path):
    warehouse = ingested(tmp_path, write_kernels(tmp_path / "a.json", 700, 800.001))
    arguments = ("show", "kernel_summary", "-w", warehouse.path)
    heading, _, row, *note = command(*arguments, env={"COLUMNS": "60"}).stdout.splitlines()
    assert heading.split()[:4] == ["name", "total_ns", "share_pct", "calls"]
    assert row.split()[:5] == ["k", "1.50", "ms", "100.0%", "2"]
    assert "trace_id; --format csv shows all" in " ".join(note)
    (exact,) = csv.DictReader(command(*arguments, "--format", "csv").stdout.splitlines())
    assert (next(iter(exact)), exact["total_ns"]) == ("run", "1500001")


def test_rows_of_several_runs_begin_with_their_run(tmp_path):
    warehouse = ingested(tmp_path, write_kernels(tmp_path / "a.json", 7), write_kernels(tmp_path / "b.json", 8))
    lines = command("show", "kernel_summary", "-w", warehouse.path).stdout.splitlines()
    assert [line.split()[:2] for line in lines[2:]] == [["a", "k"], ["b", "k"]]
