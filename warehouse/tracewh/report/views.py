"""The library of views, as a person looks through it."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator

from tracewh.catalog import Relation
from tracewh.catalog.model import KEY_COLUMNS
from tracewh.catalog.storage_sql import identifier
from tracewh.errors import UsageError
from tracewh.names import short_dims
from tracewh.report.column_units import with_unit
from tracewh.report.rows import Rows
from tracewh.report.text import inert


def listing(views: Iterable[Relation]) -> Rows:
    return Rows(("name", "kind", "topic", "question"), [(v.name, v.kind, v.topic, v.question) for v in views])


def details(view: Relation) -> Rows:
    columns = [{"name": c.name, "type": c.type or None, "description": c.description} for c in view.columns]
    names = ("name", "kind", "topic", "question", "description", "grain", "columns", "builds_on", "source")
    facts = (view.question, view.description, view.grain, columns, view.depends_on, view.sql)
    return Rows(names, [(view.name, view.kind, view.topic, *facts)])


def signature(view: Relation) -> str:
    return f"{view.name}({', '.join(view.parameters)})" if view.kind == "macro" else view.name


def page(view: Relation, width: int) -> Iterator[str]:
    yield f"{inert(signature(view))} ({view.kind}, {view.topic})"
    for paragraph in view.description.splitlines():
        yield from textwrap.wrap(inert(paragraph), width)
    if view.grain:
        yield f"\nOne row per: {', '.join(view.grain)}"
    if view.depends_on:
        yield f"Builds on: {', '.join(view.depends_on)}"
    if view.columns:
        yield "\nColumns"
    name_width = max((len(column.name) for column in view.columns), default=0)
    for column in view.columns:
        start = f"  {inert(column.name):{name_width}}  {column.type:9} "
        yield textwrap.fill(start + inert(column.description), width, subsequent_indent=" " * len(start))
    yield "\nSource"
    yield from (f"  {inert(line)}" for line in view.sql.splitlines())


def readable(view: Relation, rows: Rows) -> Rows:
    """For a table: the columns that matter first, and numbers with their units."""
    values = [dict(zip(rows.columns, row)) for row in rows.values]
    keys = [name for name in KEY_COLUMNS if name in rows.columns]
    first = [*_telling_keys(values), *(name for name in view.show if name in rows.columns)]
    columns = list(dict.fromkeys([*first, *(name for name in rows.columns if name not in keys), *keys]))
    return Rows(columns, [[_readable_cell(name, row[name]) for name in columns] for row in values])


def _telling_keys(rows: list[dict[str, object]]) -> Iterator[str]:
    """Those of run, rank and trace that it takes to tell where each row comes from."""

    def distinct(*columns: str) -> int:
        return len({tuple(row.get(name) for name in columns) for row in rows})

    if distinct("run") > 1:
        yield "run"
    if distinct("run", "rank") > distinct("run"):
        yield "rank"
    if distinct("run", "rank", "trace_id") > distinct("run", "rank"):
        yield "trace_id"


def _readable_cell(column: str, value: object) -> object:
    return short_dims(value) if column == "input_dims" and isinstance(value, str) else with_unit(column, value)


def select_all(view: Relation, limit: int | None = None) -> str:
    """A view's rows, in the order that reads best. A limit of 0 or None gives them all."""
    if limit is not None and limit < 0:
        raise UsageError("the limit cannot be negative; give a number of rows, or 0 for all of them")
    if view.kind == "macro":
        call = f"{view.name}({', '.join(view.parameters)})"
        query = f"{'FROM' if view.columns else 'SELECT'} {call}"
        raise UsageError(f'{view.name} is a macro, so it needs arguments. Call it in a query: tracewh sql "{query}"')
    has_run = any(column.name == "run" for column in view.columns)
    within_run = [view.order] if view.order else [identifier(name) for name in view.grain]
    keys = ["time", "run"] if view.name == "runs" else ["run", *within_run] if has_run else within_run
    order = f" ORDER BY {', '.join(keys)}" if keys else ""
    return f"FROM {identifier(view.name)}{order}" + (f" LIMIT {int(limit)}" if limit else "")
