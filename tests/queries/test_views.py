"""Run the cases in the TOML files here: small tables in, a view's rows out, worked out on paper.

A file is named after its view. In a case, `given.NAME` is CSV that stands in for a table or view; columns
that it leaves out are NULL, but run is `r` and trace_id is `t`. All other tables are empty. `expect` holds
some of the view's columns, in any row order; an empty cell is NULL, and `''` in a given one is empty text.
`query` replaces `FROM view`.
"""

import csv
import tomllib
from pathlib import Path

import pytest

from support.views import CATALOG, prepared, violations
from tracewh.catalog.storage_sql import identifier
from tracewh.report.cells import cell_text

FILES = {file.stem: file for file in Path(__file__).parent.rglob("*.toml")}
CASES = [(view, case) for view, file in sorted(FILES.items()) for case in tomllib.loads(file.read_text())["case"]]


def parsed(text):
    return list(csv.DictReader(text.strip().splitlines(), skipinitialspace=True))


def as_text(value):
    return f"{round(value, 2):.12g}" if isinstance(value, float) else cell_text(value)


@pytest.mark.parametrize(("view", "case"), CASES, ids=[f"{view}: {case['name']}" for view, case in CASES])
def test_view(view, case, tmp_path):
    connection = prepared([view], {name: parsed(text) for name, text in case.get("given", {}).items()}, tmp_path)
    header, *expected = csv.reader(case["expect"].strip().splitlines(), skipinitialspace=True)
    found = connection.execute(
        f"SELECT {', '.join(map(identifier, header))} FROM ({case.get('query', f'FROM {view}')})"
    )
    assert sorted([as_text(value) for value in row] for row in found.fetchall()) == sorted(expected)
    if CATALOG.relations[view].kind == "view":
        assert violations(connection, CATALOG.relations[view]) == []


def test_every_public_view_and_macro_has_a_case():
    """A helper is tested through the views that build on it."""
    public = {name for name, r in CATALOG.relations.items() if r.topic != "schema" and not name.startswith("_")}
    assert public <= set(FILES) <= set(CATALOG.relations)
