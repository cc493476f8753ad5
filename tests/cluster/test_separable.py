import duckdb
import pytest

from support import SAMPLES, ingested
from tracewh import catalog
from tracewh.catalog.storage_sql import comparable
from tracewh.cluster.plan import plan
from tracewh.separable.aggregates import aggregates
from tracewh.separable.prover import NotSeparableError, keys_of
from tracewh.user_sql.scope import runs_read

CATALOG = catalog.load()
MACROS = """
CREATE MACRO total() AS (FROM range(3) SELECT count(*));
CREATE MACRO share(x) AS x / total();
CREATE MACRO running(x) AS sum(x) OVER ();
CREATE MACRO typical(x) AS geometric_mean(x);
CREATE MACRO typical_ms(x) AS typical(x) / 1e6;
"""
with duckdb.connect() as connection:
    AGGREGATES = aggregates(connection.execute(MACROS))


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
        "SELECT run, typical_ms(duration_ns), human_time(max(duration_ns)) FROM kernels GROUP BY run",
        "SELECT rank() OVER w FROM kernels WINDOW w AS (PARTITION BY trace_id ORDER BY start_ns)",
        "-- a comment\nFROM kernels ANTI JOIN transfers USING (run);",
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
        ("SELECT run, share(count(*)) FROM kernels GROUP BY run", "macro share"),
        ("SELECT run, running(count(*)) FROM kernels GROUP BY run", "macro running"),
        ("SELECT typical_ms(duration_ns) FROM kernels", "without grouping"),
        ("SELECT duration_ns.sum() FROM kernels", "without grouping"),
        ("SELECT 1 FROM kernels GROUP BY ()", "without grouping"),
        ("SELECT unnest({'a': 1, 'b': name}), run FROM kernels GROUP BY 2", "without grouping"),
        (
            "SELECT run FROM (FROM (SELECT trace_id, name AS run FROM kernels) JOIN (FROM traces) USING (trace_id)) "
            "GROUP BY run",
            "without grouping",
        ),
        ("SELECT name AS run FROM kernels QUALIFY row_number() OVER (PARTITION BY run) = 1", "window"),
        ("FROM kernels a JOIN runs b ON a.run = b.run AND a.step IN (SELECT step FROM steps)", "subquery"),
        ("FROM kernels a FULL JOIN runs b USING (run)", "join"),
        ("FROM kernels POSITIONAL JOIN runs", "join"),
        ("FROM kernels TABLESAMPLE 5", "sample"),
        ("SELECT DISTINCT ON (name) run FROM kernels", "DISTINCT"),
        ("SELECT run FROM kernels EXCEPT ALL SELECT run FROM transfers", "EXCEPT"),
        ("WITH RECURSIVE t AS (SELECT run FROM runs UNION ALL FROM t) FROM t", "recursive"),
        ("FROM runs; FROM runs", "more than one"),
        ("EXPLAIN FROM runs", "not a plain SELECT"),
        ("FROM runs LIMIT 1 + 1", "LIMIT"),
    ],
)
def test_not_separable(query, reason):
    with pytest.raises(NotSeparableError, match=reason):
        plan(query, ["run"], CATALOG, AGGREGATES)


@pytest.mark.parametrize(
    ("query", "columns", "part", "ending"),
    [
        (
            "SELECT a.run, time FROM runs a ORDER BY Time DESC NULLS FIRST, a.run",
            "run time",
            None,
            "ORDER BY 2 DESC NULLS FIRST, 1",
        ),
        (
            "SELECT run, max(step) AS n FROM steps GROUP BY 1 ORDER BY max(step) LIMIT 0",
            "run n",
            None,
            "ORDER BY 2 LIMIT 0",
        ),
        (
            "SELECT run FROM runs ORDER BY ALL DESC LIMIT 2 OFFSET 1",
            "run",
            "SELECT run FROM runs",
            "ORDER BY ALL DESC LIMIT 2 OFFSET 1",
        ),
    ],
)
def test_the_gathered_rows_are_sorted_and_cut(query, columns, part, ending):
    found = plan(query, columns.split(), CATALOG, AGGREGATES)
    assert (found.part, found.ending) == (part or query, ending)


def test_an_order_by_a_name_that_two_columns_have_is_not_guessed():
    with pytest.raises(NotSeparableError, match="sorted by"):
        plan("SELECT run, time AS run FROM runs ORDER BY run", ["run", "run"], CATALOG, AGGREGATES)


@pytest.mark.parametrize(
    ("query", "keys"),
    [
        ("FROM kernels ORDER BY name", {"run": "run", "trace_id": "trace_id"}),
        ("SELECT name AS run, * FROM kernels", {"trace_id": "trace_id"}),
        ("SELECT trace_id AS run, run FROM kernels", {"run": "trace_id"}),
        ("SELECT * REPLACE (name AS run) FROM kernels", {}),
    ],
)
def test_the_keys_that_a_query_passes_on(query, keys):
    assert keys_of(query, CATALOG, AGGREGATES) == keys


@pytest.mark.parametrize(
    ("query", "runs"),
    [
        ("SELECT human_time(sum(duration_ns)) FROM kernels WHERE step = 1 AND RUN = 'a'", ["a"]),
        ("FROM runs WHERE run = 'b' AND time > (SELECT time FROM runs r WHERE r.run = $other)", ["a", "b"]),
        ("FROM runs r WHERE run = 'a' AND EXISTS (FROM kernels WHERE r.run = 'a')", None),
        ("FROM runs WHERE run IN ('a', upper('b'))", None),
        ("FROM runs WHERE run NOT IN ('a')", None),
        ("FROM runs WHERE run = 'A' COLLATE NOCASE", None),
        ("FROM kernels WHERE trace_id = 'a'", None),
        ("FROM kernels WHERE run = 'a' USING SAMPLE 5", None),
        ("FROM runs WHERE run = 'a' AND EXISTS (FROM query('FROM runs'))", None),
        ("SELECT _diff_metric(['a'], ['b']) FROM runs WHERE run = 'a'", None),
        ("FROM runs WHERE run = 'a' AND 0 < " + "+".join("1" * 900), None),
    ],
    ids=lambda value: str(value)[:60],
)
def test_the_runs_that_a_query_is_narrowed_to(query, runs):
    assert runs_read(query, {"other": "a"}, CATALOG) == runs


def test_each_view_that_claims_so_follows_from_one_run(tmp_path):
    warehouse = ingested(
        tmp_path, *(SAMPLES / name for name in ("pytorch", "nightly", "nsight-compute", "pytorch-tables"))
    )
    views = [v for v in warehouse.views() if v.kind == "view" and "run" in [column.name for column in v.columns]]
    runs = ["ddp", "2025-03-11", "counters_log", "pytorch-tables"]

    def digests(connection):
        for view in catalog.load().relations.values():  # each is computed once, and kept for those that build on it
            if view.is_listed and view.kind != "macro":
                connection.execute(f"CREATE TEMP TABLE {view.name} AS FROM warehouse.{view.name}")
        for view in views:
            cells = ", ".join(map(comparable, view.columns))
            query = f"SELECT sum(hash({cells})) FROM {view.name} WHERE list_contains(?, run)"
            yield view.name, connection.execute(query, [runs]).fetchone()

    among_all, alone = (warehouse.read(lambda c: dict(digests(c)), seen) for seen in (None, runs))
    assert {name for name in alone if alone[name] != among_all[name]} == {v.name for v in views if not v.is_per_run}
