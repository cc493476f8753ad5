import pytest

from support import SAMPLES, ingested
from tracewh import catalog
from tracewh.catalog.separable import NotSeparableError
from tracewh.catalog.storage_sql import comparable
from tracewh.cluster.plan import plan

CATALOG = catalog.load()
AGGREGATES = {"geomean", "mad", "list", "histogram"}


@pytest.mark.parametrize(
    "query",
    [
        "FROM kernels WHERE duration_ns > 5",
        "SELECT run, name, sum(duration_ns) FROM kernels GROUP BY run, name",
        "SELECT trace_id AS t, mad(duration_ns) FROM kernels GROUP BY ALL",
        "SELECT k.run, count(*) FROM kernels k JOIN events e ON e.trace_id = k.trace_id AND e.step = k.step GROUP BY 1",
        "WITH t AS (SELECT run, sum(bytes) AS b FROM transfers GROUP BY run) FROM runs LEFT JOIN t USING (run)",
        "SELECT name, sum(duration_ns) OVER (PARTITION BY run) FROM kernels",
        "SELECT name FROM kernels UNION ALL SELECT name FROM transfers",
        "SELECT DISTINCT run, name FROM kernels",
        "FROM findings ORDER BY run DESC LIMIT 3",
    ],
)
def test_separable(query):
    assert plan(query, ["run"], CATALOG, AGGREGATES).part == query


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("SELECT count(*) FROM kernels", "without grouping by run"),
        ("SELECT geomean(duration_ns) FROM kernels", "without grouping by run"),
        ("SELECT list(name) FROM kernels", "without grouping by run"),
        ("SELECT name, count(*) FROM kernels GROUP BY ALL", "without grouping by run"),
        ("SELECT run[:3] AS run, count(*) FROM kernels GROUP BY 1", "without grouping by run"),
        ("SELECT run, count(*) FROM kernels GROUP BY ROLLUP (run)", "without grouping by run"),
        ("SELECT run, count(*) FROM (SELECT name AS run FROM kernels) GROUP BY run", "without grouping by run"),
        ("SELECT k.run, count(*) FROM runs r LEFT JOIN kernels k ON k.run = r.run GROUP BY 1", "without grouping"),
        ("SELECT run, sum(count(*)) OVER () FROM kernels GROUP BY run", "window"),
        ("FROM kernels a JOIN kernels b USING (name)", "join"),
        ("FROM kernels a JOIN kernels b ON a.run = b.run OR a.name = b.name", "join"),
        ("FROM kernels a JOIN kernels b ON a.run = a.run", "join"),
        ("FROM runs, kernels", "join"),
        ("FROM kernels WHERE duration_ns > (SELECT avg(duration_ns) FROM kernels)", "subquery"),
        ("FROM (FROM kernels LIMIT 5)", "LIMIT"),
        ("FROM kernels LIMIT 5%", "LIMIT"),
        ("SELECT DISTINCT name FROM kernels", "DISTINCT"),
        ("SELECT name FROM kernels UNION SELECT name FROM transfers", "UNION"),
        ("FROM run_baselines", "one run"),
        ("FROM strings", "one run"),
        ("FROM diff_kernels('a', 'b')", "one run"),
        ("FROM kernels USING SAMPLE 5", "(?i)sample"),
        ("SELECT run FROM kernels ORDER BY duration_ns", "sorted by"),
        ("WITH t AS (FROM kernels ORDER BY duration_ns) FROM t LIMIT 3", "ORDER BY inside"),
        ("SELECT * FROM runs ASOF JOIN kernels USING (run)", "join"),
        ('SELECT "geomean"(duration_ns) FROM kernels', "without grouping"),
        ("SELECT 1 FROM kernels HAVING true", "without grouping"),
        ("SELECT run FROM (SELECT unnest({'run': 1}), run FROM runs) GROUP BY run", "without grouping"),
        ("SELECT name COLLATE NOCASE AS run FROM kernels ORDER BY run", "collation"),
        ("SELECT 1", "no table"),
    ],
)
def test_not_separable(query, reason):
    with pytest.raises(NotSeparableError, match=reason):
        plan(query, ["run"], CATALOG, AGGREGATES)


def test_each_view_that_claims_so_follows_from_one_run(tmp_path):
    warehouse = ingested(
        tmp_path, *(SAMPLES / name for name in ("pytorch", "nightly", "nsight-compute", "pytorch-tables"))
    )
    views = [v for v in warehouse.views() if v.kind == "view" and "run" in [column.name for column in v.columns]]
    runs = ["ddp", "2025-03-12", "counters_log", "pytorch-tables"]

    def digests(connection):
        for view in warehouse.views():  # each is computed once, and kept for those that build on it
            if view.kind != "macro":
                connection.execute(f"CREATE TEMP TABLE {view.name} AS FROM warehouse.{view.name}")
        for view in views:
            cells = ", ".join(map(comparable, view.columns))
            query = f"SELECT sum(hash({cells})) FROM {view.name} WHERE list_contains(?, run)"
            yield view.name, connection.execute(query, [runs]).fetchone()

    among_all, alone = (warehouse.read(lambda c: dict(digests(c)), seen) for seen in (None, runs))
    assert {name for name in alone if alone[name] != among_all[name]} == {v.name for v in views if not v.is_per_run}
