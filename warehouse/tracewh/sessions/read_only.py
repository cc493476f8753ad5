"""Refuse a user's query if it could write."""

from __future__ import annotations

import re

import duckdb

from tracewh.errors import QueryError
from tracewh.store.connection import Connection

BLANK = r"(?:\s|--[^\n]*|/\*.*?\*/)*+"
EXPLAIN = re.compile(BLANK + r"EXPLAIN\s*(?:ANALY[SZ]E\b|\((?!\s*(?:SELECT|FROM|WITH))[^()]*\))?", re.I | re.S)
# DuckDB rewrites a query with PIVOT in it into a temporary type and a SELECT.
PIVOT = re.compile(BLANK + r'(?:\(|(?:PIVOT|SELECT|FROM|WITH)\b|CREATE (?:\w+ )*TYPE "?__pivot_enum)', re.I | re.S)
COPY = re.compile(r"\bcopy\b", re.I)


def check_read_only(connection: Connection, query: str) -> None:
    statements = connection.extract_statements(query)
    if not statements:
        raise QueryError("the query is empty; give one such as SELECT * FROM runs")
    if "json_execute_serialized_sql" in query.lower():
        raise _refusal("serialised")
    for statement in statements:
        if statement.type == duckdb.StatementType.EXPLAIN and (prefix := EXPLAIN.match(statement.query)):
            check_read_only(connection, statement.query[prefix.end() :])  # EXPLAIN ANALYZE runs it
        elif statement.type != duckdb.StatementType.SELECT and not _is_pivot(statement):
            raise _refusal(statement.type.name)
        elif _may_hide_a_copy(connection, statement.query or query):
            raise _refusal("COPY")


def _refusal(kind: str) -> QueryError:
    return QueryError(f"tracewh sql is read-only: it runs queries, not {kind} statements")


def _is_pivot(statement: duckdb.Statement) -> bool:
    rewritten = statement.type in (duckdb.StatementType.CREATE, duckdb.StatementType.MULTI)
    return rewritten and (not statement.query.strip() or bool(PIVOT.match(statement.query)))


def _may_hide_a_copy(connection: Connection, query: str) -> bool:
    """A SELECT can have a COPY in its WITH clause. Where DuckDB gives no tree, as for a PIVOT, the word decides."""
    if not COPY.search(query):
        return False
    ((tree,),) = connection.execute("SELECT json_serialize_sql($1::VARCHAR)", [query]).fetchall()
    if tree.startswith('{"error":true'):
        return bool(re.search(rf"[()]{BLANK}copy\b|\*/\s*copy\b", query, re.I | re.S))
    return '"type":"COPY_QUERY_NODE"' in tree
