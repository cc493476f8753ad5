"""A filter on run skips the other runs' files only if no window, group or join mixes runs."""

import pytest
import sqlglot
from sqlglot import exp

from support.views import VIEWS

# Constant lists, and what is made from them.
WITHOUT_RUN = {
    "gpu_architectures",
    "finding_kinds",
    "slice_causes",
    "causes",
    "states",
    "_gpu_models",
    "device_peaks",
    "_advice",
    "stall_reasons",
    "_compared_counters",
    "listed",
}
ACROSS_RUNS = {view.name for view in VIEWS if view.spans == "all runs"} | {"device_models"}


def names_run(*nodes):
    return any(name.name == "run" for node in nodes if node for name in node.find_all(exp.Identifier))


def mixing_runs(tree):
    for window in tree.find_all(exp.Window):
        if not window.args.get("alias") and not names_run(*window.args.get("partition_by") or []):
            yield window
    for group in tree.find_all(exp.Group):
        select = group.parent
        keys = select.selects if group.args.get("all") else group.expressions
        if not names_run(*keys) and select.find(exp.From).name not in WITHOUT_RUN:
            yield group
    for join in tree.find_all(exp.Join):
        keys = [join.args.get("on"), *(join.args.get("using") or [])]
        if (
            isinstance(join.this, exp.Table | exp.Subquery)
            and join.this.name not in WITHOUT_RUN
            and not names_run(*keys)
        ):
            yield join


@pytest.mark.parametrize("view", [view for view in VIEWS if view.name not in ACROSS_RUNS], ids=lambda view: view.name)
def test_no_window_group_or_join_mixes_runs(view):
    assert [node.sql("duckdb") for node in mixing_runs(sqlglot.parse_one(view.sql, dialect="duckdb"))] == []
