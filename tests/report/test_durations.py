"""Python, SQL and the pages write a duration alike."""

import csv
from pathlib import Path

import duckdb
import pytest

from tracewh import catalog, report
from tracewh.report.text import duration

with (Path(__file__).parents[1] / "fixtures" / "durations.csv").open(encoding="utf-8") as file:
    CASES = {float(case["ns"]): case["text"] for case in csv.DictReader(file)}


def test_in_python():
    assert {ns: duration(ns) for ns in CASES} == CASES


def test_a_change_has_its_sign():
    assert [duration(ns, signed=True) for ns in (1500, -1500, None)] == ["+1.50 µs", "-1.50 µs", "?"]


@pytest.mark.parametrize("kind", ["DOUBLE", "DECIMAL(18, 1)", "BIGINT", "HUGEINT"])
def test_in_sql(kind):
    cases = {ns: text for ns, text in CASES.items() if ns.is_integer() or not kind.endswith("INT")}
    with duckdb.connect() as connection:
        connection.execute(catalog.load().relations["human_time"].sql)
        found = connection.execute(f"SELECT ns, human_time(ns::{kind}) FROM unnest(?) AS given(ns)", [list(cases)])
        assert dict(found.fetchall()) == cases


def test_in_the_pages(browser):
    with browser.new_page() as page:
        page.set_content('<script id="data" type="application/json">{}</script>')
        page.add_script_tag(path=Path(report.__file__).parent / "page" / "common.js")
        assert dict(page.evaluate("cases => cases.map((ns) => [ns, duration(ns)])", list(CASES))) == CASES
