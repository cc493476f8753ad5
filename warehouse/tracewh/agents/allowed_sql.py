"""Refuse an agent's query unless all that it names is known to be harmless. DuckDB's sandbox stands behind this."""

from __future__ import annotations

import re

import duckdb

from tracewh.catalog import Catalog
from tracewh.errors import QueryError
from tracewh.separable import syntax

QUERY_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "CTE_NODE", "RECURSIVE_CTE_NODE")
TABLE_FUNCTIONS = (
    *("range", "generate_series", "unnest", "json_each", "json_tree"),
    *("duckdb_views", "duckdb_columns", "duckdb_functions"),
)
SCHEMAS = ("main", "warehouse", "information_schema")
RUN_OTHER_SQL = ("json_serialize_plan", "write_log")
ONLY_THE_WAREHOUSE = "Queries read only the warehouse's tables and views, which the tool `views` lists."


def check_allowed(query: str, catalog: Catalog) -> None:
    trees = syntax.parse(query)
    if len(trees) != 1:
        duckdb.extract_statements(query)  # a syntax error is raised with its place
        raise QueryError(
            "give exactly one SELECT statement. Nothing can be written or set, and EXPLAIN is not available. "
            "In place of PIVOT, use aggregates with FILTER."
        )
    for node in syntax.nodes(trees):
        kind = node.get("type") if isinstance(node.get("type"), str) else ""
        if str(kind).endswith("_NODE") and kind not in QUERY_NODES:
            raise QueryError("the warehouse is read-only: a WITH clause may hold only SELECT statements")
        if kind == "BASE_TABLE":
            *schemas, table = node["qualified_name"]["path"]
            if not re.fullmatch(r"[\w -]+", table) or any(name.lower() not in SCHEMAS for name in schemas):
                raise QueryError(f"{'.'.join([*schemas, table])} is not a table or view. {ONLY_THE_WAREHOUSE}")
        elif kind == "TABLE_FUNCTION":
            name = node["function"].get("function_name", "").lower()
            if name not in TABLE_FUNCTIONS and name not in catalog.relations:
                raise QueryError(f"the table function {name} is not available. {ONLY_THE_WAREHOUSE}")
        elif str(node.get("function_name")).lower() in RUN_OTHER_SQL:
            raise QueryError(f"the function {node['function_name']} is not available")
