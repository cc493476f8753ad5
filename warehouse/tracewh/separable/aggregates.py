"""Find the functions that look at several rows. A macro may be one, so only a database can tell."""

from __future__ import annotations

import re
from typing import NamedTuple

import duckdb

FUNCTIONS = """SELECT DISTINCT lower(function_name), lower(macro_definition) FROM duckdb_functions()
WHERE function_type IN ('aggregate', 'macro')"""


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
