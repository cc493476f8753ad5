"""How a query's rows depend on runs. When in doubt, they depend on all runs together.

`runs_read` tells whether a query reads only the runs that it names, so that the files of others need not be opened.
`keys_of` tells whether it gives the same rows on a few runs at a time, so that it can be spread or stored by run.

A query of the second kind is separable. Its joins, groups and windows all use a key: a column that tells a row's run.
That is `run` or `trace_id`, under any alias.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import duckdb

from tracewh.catalog import syntax
from tracewh.catalog.model import KEY_COLUMNS, OWN_TOPIC, Catalog
from tracewh.catalog.syntax import Node

Keys = dict[str, str]
"""For each column that is a key, which of the two it is."""
Sources = list[tuple[str, Keys]]
"""The tables of a FROM clause, each with the name that it has there."""

EXPRESSION_CLAUSES = ("select_list", "where_clause", "group_expressions", "having", "qualify")
KNOWN_CLAUSES = {*EXPRESSION_CLAUSES, "type", "modifiers", "cte_map", "from_table", "group_sets", "aggregate_handling"}
FUNCTIONS = """SELECT DISTINCT lower(function_name), lower(macro_definition) FROM duckdb_functions()
WHERE function_type IN ('aggregate', 'macro')"""


class NotSeparableError(Exception):
    """The message ends the sentence "the query cannot be split by run, as ..."."""


class Aggregates(NamedTuple):
    """The names of the functions whose value depends on more than one row."""

    of_group: set[str]
    """Aggregates, and the macros that call one, as geomean does."""
    of_any_rows: set[str]
    """The macros that hold a query or a window."""


def aggregates(connection: duckdb.DuckDBPyConnection) -> Aggregates:
    functions = connection.execute(FUNCTIONS).fetchall()
    macros = [(name, body) for name, body in functions if body]
    calls = [(name, set(re.findall(r'(\w+)"?\(', body))) for name, body in macros]

    def with_callers(names: set[str]) -> set[str]:
        callers = {name for name, called in calls if called & names}
        return names if callers <= names else with_callers(names | callers)

    return Aggregates(
        with_callers({name for name, body in functions if not body}),
        with_callers({name for name, body in macros if re.search(r"\b(?:select|over)\b", body)}),
    )


def runs_read(query: str, params: Any, catalog: Catalog) -> list[str] | None:
    """The runs that a query names, if every table in it stands alone under a WHERE that names some. Else None."""
    nodes = list(syntax.nodes(syntax.parse(query)))
    if any(node.get("cte_map", {}).get("map") for node in nodes):  # a WITH query may take a view's name
        return None
    if any(_may_read_tables(node["function_name"].lower(), catalog) for node in nodes if "function_name" in node):
        return None
    tables = [node for node in nodes if node.get("type") in ("BASE_TABLE", "TABLE_FUNCTION", "SHOW_REF")]
    selects = [node for node in nodes if node.get("type") == "SELECT_NODE"]
    named = [runs for select in selects if (runs := _runs_in_where(select, params, catalog))]
    return sorted({run for runs in named for run in runs}) if tables and len(named) == len(tables) else None


def keys_of(query: str, catalog: Catalog, aggregates: Aggregates) -> Keys:
    """The keys among the columns of a query that is separable, but for the order of its rows."""
    tree = one_query(query)
    take_modifier(tree, "ORDER_MODIFIER")
    return Prover(catalog, aggregates).keys(tree, {})


def one_query(sql: str) -> Node:
    statements = syntax.parse(sql)
    if len(statements) != 1:
        raise NotSeparableError("it is more than one statement" if statements else "it is not a plain SELECT")
    if any(node.get("type") == "COLLATE" for node in syntax.nodes(statements)):
        raise NotSeparableError("it has a collation")
    return statements[0]


def take_modifier(query: Node, kind: str) -> Node | None:
    """Remove a query's ORDER BY or LIMIT and return it, if that is the last thing that the query does."""
    modifiers = query["modifiers"]
    return modifiers.pop() if modifiers and modifiers[-1]["type"] == kind else None


class Prover:
    """Each method raises NotSeparableError unless its part of a query is separable."""

    def __init__(self, catalog: Catalog, aggregates: Aggregates) -> None:
        self.catalog = catalog
        self.aggregates = aggregates

    def keys(self, query: Node, named: Mapping[str, Keys]) -> Keys:
        """The keys among a query's columns. `named` holds those of the WITH queries around it."""
        named = dict(named)
        for cte in query["cte_map"]["map"]:
            keys = self.keys(cte["value"]["query_node"], named)
            named[cte["key"].lower()] = {} if cte["value"]["aliases"] else keys
        modifiers = {modifier["type"] for modifier in query["modifiers"]} - {"DISTINCT_MODIFIER"}
        if modifiers == {"ORDER_MODIFIER"}:
            raise NotSeparableError("an ORDER BY inside it sorts rows of all runs")
        if modifiers:
            raise NotSeparableError("a LIMIT inside it counts rows of all runs")
        if query["type"] == "SELECT_NODE":
            return self._select(query, named)
        if query["type"] != "SET_OPERATION_NODE":
            raise NotSeparableError("it is recursive, or is not a plain SELECT")
        operation = query["setop_type"].removesuffix("_BY_NAME")
        if operation != "UNION" or not query["setop_all"] or query["modifiers"]:
            raise NotSeparableError(f"it has a {operation} that may combine runs")
        for part in query["children"]:
            self.keys(part, named)
        return {}

    def _select(self, select: Node, named: Mapping[str, Keys]) -> Keys:
        if odd := {clause for clause, value in select.items() if value} - KNOWN_CLAUSES:
            raise NotSeparableError(f"its {min(odd).upper()} clause may combine runs")
        sources = self._sources(select["from_table"], named)
        keys = _output_keys(select, sources)
        expressions = [select[clause] for clause in EXPRESSION_CLAUSES]
        self._check_expressions(expressions, _without_hidden_keys(select, sources))
        is_grouped = select["group_sets"] or select["having"] or _groups_by_all(select)
        if (is_grouped or self._has_aggregate(expressions)) and not _groups_by_key(select, sources, keys):
            raise NotSeparableError("it aggregates without grouping by run")
        if any(distinct["distinct_on_targets"] or not keys for distinct in select["modifiers"]):
            raise NotSeparableError("its DISTINCT looks at rows of several runs")
        return keys

    def _sources(self, table: Node, named: Mapping[str, Keys]) -> Sources:
        if table["type"] == "EMPTY":
            raise NotSeparableError("it reads no table")
        if table["type"] == "PIVOT" or table["sample"]:
            raise NotSeparableError("it pivots or samples a table")
        if table["type"] == "JOIN":
            self._check_expressions(table["condition"], [])
            return _joined(table, self._sources(table["left"], named), self._sources(table["right"], named))
        keys = self.keys(table["subquery"]["node"], named) if table["type"] == "SUBQUERY" else self._table(table, named)
        return [(_name_in_query(table), {} if table["column_name_alias"] else keys)]

    def _table(self, table: Node, named: Mapping[str, Keys]) -> Keys:
        if table["type"] != "BASE_TABLE":
            raise NotSeparableError("the rows of a table function or a list do not each follow from one run")
        name = ".".join(table["qualified_name"]["path"]).lower()
        if name in named:
            return named[name]
        if keys := _keys_of_relation(name, self.catalog):
            return keys
        relation = self.catalog.relations.get(name)
        if relation and relation.topic == OWN_TOPIC:
            return self.keys(one_query(relation.sql), {})
        raise NotSeparableError(f"the rows of {name[:60]} do not each follow from one run")

    def _check_expressions(self, expressions: Any, sources: Sources) -> None:
        nodes = list(syntax.nodes(expressions))
        if any(node.get("class") == "SUBQUERY" for node in nodes):
            raise NotSeparableError("it has a subquery in an expression")
        for node in nodes:
            if node.get("function_name", "").lower() in self.aggregates.of_any_rows:
                raise NotSeparableError(f"the macro {node['function_name']} holds a subquery or a window")
            if node.get("class") == "WINDOW" and not any(_key(part, sources) for part in node["partitions"]):
                raise NotSeparableError("a window is not partitioned by run")

    def _has_aggregate(self, expressions: Any) -> bool:
        calls = (node["function_name"] for node in syntax.nodes(expressions) if node.get("class") == "FUNCTION")
        return any(name.lower() in self.aggregates.of_group for name in calls)


def _keys_of_relation(name: str, catalog: Catalog) -> Keys:
    """Those of a table or view whose rows are known to follow from one run each. Any other has none."""
    relation = catalog.relations.get(name)
    columns = relation.columns if relation and relation.is_per_run else []
    return {column.name: column.name for column in columns if column.name in KEY_COLUMNS}


def _name_in_query(table: Node) -> str:
    return (table["alias"] or table.get("table_name", "")).lower()


def _key(expression: Node, sources: Sources) -> str | None:
    """Which key it is, if it is a plain column that is one."""
    if not (names := syntax.column_names(expression)):
        return None
    *table, column = names
    return next((keys[column] for name, keys in sources if column in keys and table in ([], [name])), None)


def _joined(join: Node, left: Sources, right: Sources) -> Sources:
    using = [{"type": "COLUMN_REF", "column_names": [name]} for name in join["using_columns"]]
    if join["ref_type"] == "ASOF":  # its last column need not be equal
        using = using[:-1]
    equal = [(column, column) for column in using]
    for term in syntax.terms(join["condition"]):
        if term["type"] == "COMPARE_EQUAL":
            equal += [(term["left"], term["right"]), (term["right"], term["left"])]
    is_plain = join["ref_type"] in ("REGULAR", "ASOF") and join["join_type"] in ("INNER", "LEFT", "SEMI", "ANTI")
    if not is_plain or join["alias"] or not any(_key(a, left) and _key(a, left) == _key(b, right) for a, b in equal):
        raise NotSeparableError("a join is not an inner or left join on run")
    # Where a left join finds nothing, the keys of its right side are NULL for all runs alike.
    return left + [(name, keys if join["join_type"] == "INNER" else {}) for name, keys in right]


def _output_keys(select: Node, sources: Sources) -> Keys:
    """Of two columns with one name, a query around this one sees the first."""
    columns: dict[str, str | None] = {}
    for item in select["select_list"]:
        if syntax.is_plain_star(item) and not item["alias"]:
            wanted = item["relation_name"].lower()
            return _only_keys(next((keys for name, keys in sources if wanted in ("", name)), {}) | columns)
        if _may_be_several_columns(item):
            break  # their names are not known, and one could be that of a later key
        name = item["alias"].lower() or "".join(syntax.column_names(item)[-1:])
        columns.setdefault(name, _key(item, sources))
    return _only_keys(columns)


def _only_keys(columns: Mapping[str, str | None]) -> Keys:
    return {name: key for name, key in columns.items() if key}


def _may_be_several_columns(item: Node) -> bool:
    return any(
        node.get("class") == "STAR" or node.get("function_name", "").lower() in ("unnest", "unlist")
        for node in syntax.nodes(item)
    )


def _without_hidden_keys(select: Node, sources: Sources) -> Sources:
    """After `SELECT name AS run`, the word `run` may mean the alias."""
    hidden = {item["alias"].lower() for item in select["select_list"] if not _key(item, sources)}
    return [(name, {column: keys[column] for column in keys.keys() - hidden}) for name, keys in sources]


def _groups_by_all(select: Node) -> bool:
    return select["aggregate_handling"] == "FORCE_AGGREGATES"


def _groups_by_key(select: Node, sources: Sources, keys: Keys) -> bool:
    if _groups_by_all(select):
        return bool(keys)
    if len(select["group_sets"]) != 1:  # none, or those of a ROLLUP or CUBE
        return False
    for expression in select["group_expressions"]:
        if position := syntax.whole_number(expression):
            items = select["select_list"][:position]
            if len(items) == position and not any(map(_may_be_several_columns, items)) and _key(items[-1], sources):
                return True
        elif _key(expression, sources):
            return True
    return False


def _may_read_tables(function: str, catalog: Catalog) -> bool:
    macro = catalog.relations.get(function)
    if not macro or macro.kind != "macro":
        return False
    return macro.topic == OWN_TOPIC or any(relation.kind != "macro" for relation in catalog.under([function]))


def _runs_in_where(select: Node, params: Any, catalog: Catalog) -> list[str]:
    """Those of `FROM table WHERE run = 'a'` or `run IN ('a', 'b')`, whatever else the WHERE asks for."""
    table = select["from_table"]
    if table["type"] != "BASE_TABLE" or table["column_name_alias"] or table["sample"] or select["sample"]:
        return []
    sources = [(_name_in_query(table), _keys_of_relation(table["table_name"].lower(), catalog))]
    for term in syntax.terms(select["where_clause"]):
        if term["type"] not in ("COMPARE_EQUAL", "COMPARE_IN"):
            continue
        column, *values = term["children"] if term["type"] == "COMPARE_IN" else (term["left"], term["right"])
        runs = [_value(value, params) for value in values]
        if _key(column, sources) == "run" and all(isinstance(run, str) for run in runs):
            return runs
    return []


def _value(expression: Node, params: Any) -> Any:
    """That of a text literal or a parameter. Else None."""
    if expression["type"] == "VALUE_PARAMETER":
        given = params if isinstance(params, Mapping) else {str(n): value for n, value in enumerate(params or (), 1)}
        return given.get(expression["identifier"])
    return expression["literal"]["text"] if expression.get("literal", {}).get("kind") == "STRING" else None
