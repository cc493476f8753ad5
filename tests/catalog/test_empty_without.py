"""Prove each `-- empty without:` from the SQL under it. The runner trusts the line, so a false one would lose rows.

The proof knows only a few rules. A query that it cannot follow fails, and must do without the line.
"""

import pytest
import sqlglot
from sqlglot import exp

from support.views import CATALOG

DECLARED = [relation for relation in CATALOG.relations.values() if relation.empty_without]


def parsed(sql):
    return sqlglot.parse_one(sql, dialect="duckdb")


def conditions(select):
    """The parts of its WHERE clause that must all be true."""
    where = select.args.get("where")
    parts = [] if not where else where.this.flatten() if isinstance(where.this, exp.And) else [where.this]
    return {part.sql("duckdb", comments=False) for part in parts}


def follows(sql, sources):
    """Whether the query has no rows if none of the sources has any."""
    probes = [parsed(f"SELECT 1 FROM {source}") for source in sources]
    return is_empty(parsed(sql), {}, [(probe.find(exp.Table).name, conditions(probe)) for probe in probes])


def is_empty(query, ctes, given):
    if isinstance(query, exp.Subquery):
        return not query.args.get("pivots") and not query.args.get("joins") and is_empty(query.this, ctes, given)
    if isinstance(query, exp.Table):
        return is_table_empty(query, set(), ctes, given)
    if not isinstance(query, exp.Select | exp.Union):
        return False
    for cte in query.ctes:
        itself = {cte.alias: True} if cte.parent.recursive else {}  # a recursion starts from no rows
        ctes = ctes | {cte.alias: is_empty(cte.this, ctes | itself, given)}
    if isinstance(query, exp.Union):
        return is_empty(query.left, ctes, given) and is_empty(query.right, ctes, given)
    if not query.args.get("from_") or may_total(query):
        return False
    first = query.args["from_"].this.copy()
    joins = [*first.args.pop("joins", []), *query.args.get("joins", [])]  # sqlglot may put them on either
    if any(j.side in ("RIGHT", "FULL") or j.method == "POSITIONAL" for j in joins):
        return False
    if isinstance(first, exp.Table) and not joins:
        return is_table_empty(first, conditions(query), ctes, given)
    needed = [first, *(join.this for join in joins if not join.side and join.kind != "ANTI")]
    return any(is_empty(source, ctes, given) for source in needed)


def is_table_empty(table, filters, ctes, given):
    if table.args.get("pivots") or table.args.get("joins"):
        return False
    if table.name in ctes:
        return ctes[table.name]
    if any(name == table.name and wanted <= filters for name, wanted in given):
        return True
    # A stored summary ends the proof: it keeps its rows when `prune` deletes those that it was made from.
    view = CATALOG.relations.get(table.name)
    return bool(view) and view.storage == "none" and not view.reads and is_empty(parsed(view.sql), {}, given)


def may_total(select):
    """An aggregate without groups gives a row even for no rows. A plain column beside it shows that it has groups."""
    group = select.args.get("group")
    if group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
        return True
    return not any(isinstance(item.unalias(), exp.Column | exp.Star) and not is_alias(item) for item in select.selects)


def is_alias(item):
    """Whether it only repeats an earlier item of its SELECT, which may be an aggregate."""
    return any(earlier.alias and earlier.alias == item.unalias().name for earlier in item.parent.selects[: item.index])


@pytest.mark.parametrize("relation", DECLARED, ids=[relation.name for relation in DECLARED])
def test_it_follows_from_the_query(relation):
    assert follows(relation.sql, relation.empty_without)
    built_before = {source.name for source in CATALOG.under(relation.depends_on)}
    assert {source.split()[0] for source in relation.empty_without} <= built_before


@pytest.mark.parametrize(
    ("sql", "source", "expected"),
    [
        ("SELECT x FROM b JOIN a USING (x)", "a", True),
        ("SELECT x FROM b SEMI JOIN a USING (x)", "a", True),
        ("SELECT x FROM b LEFT JOIN a USING (x)", "a", False),
        ("SELECT x FROM b ANTI JOIN a USING (x)", "a", False),
        ("SELECT x FROM a FULL JOIN b USING (x)", "a", False),
        ("FROM (FROM a FULL JOIN b USING (x))", "a", False),
        ("SELECT x FROM a UNION ALL SELECT x FROM b", "a", False),
        ("SELECT x, count(*) FROM a GROUP BY x", "a", True),
        ("SELECT x, count(*) FROM a GROUP BY ROLLUP (x)", "a", False),
        ("SELECT count(*) FROM a", "a", False),
        ("SELECT count(*) AS n, n AS m FROM a", "a", False),
        ("WITH a AS (FROM b) FROM a", "a", False),
        ("FROM a WHERE x = 1 AND y = 2", "a WHERE x = 1", True),
        ("FROM a WHERE x = 1 OR y = 2", "a WHERE x = 1", False),
        ("FROM a", "a WHERE x = 1", False),
        ("FROM kernel_summary", "kernels", False),
    ],
)
def test_the_proof(sql, source, expected):
    assert follows(sql, [source]) is expected
