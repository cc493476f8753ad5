"""Small model-written inputs, each for a kind of fault that was met in real files, with the right value."""

import json
from pathlib import Path

import pytest

from support import command_json, ingested

FOLDER = Path(__file__).parent
CASES = json.loads((FOLDER / "cases.json").read_text())
# Two inputs hold the same kernels, and in one warehouse the second would be skipped as another form of the first.
APART = ("notebook_nsys_stats.ipynb", "table_among_prose.md")


@pytest.fixture(scope="module")
def warehouses(tmp_path_factory):
    paths = {case["path"] for case in CASES}
    groups = [sorted(paths - set(APART)), APART]
    made = [ingested(tmp_path_factory.mktemp("faults"), *(FOLDER / "inputs" / p for p in group)) for group in groups]
    return {path: warehouse for group, warehouse in zip(groups, made) for path in group}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['path']}: {case['trait'][:40]}")
def test_case(warehouses, case):
    warehouse, run = warehouses[case["path"]], case["path"].partition(".")[0]
    if "whatif" in case:
        low, high = case["after_ns"]
        assert low <= command_json("whatif", run, *case["whatif"], "-w", warehouse.path)["after_ns"] <= high
    else:
        assert warehouse.fetch(case["sql"], lambda result: result.fetchall(), runs=[run]) == [(case["expect"],)]
