"""The library of views, as an agent looks through it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracewh.agents.answers import MOST_CHARACTERS
from tracewh.catalog import Relation
from tracewh.report.views import signature

WITH_COLUMNS = 12
MATCHES = 30


def listing(views: Sequence[Relation], search: str) -> str:
    """The first ones have their columns, so that a query can often follow at once."""
    if not views:
        return f"No view mentions {search!r}. Try fewer or other words, or no `search` for the whole list."
    shown = views[:MATCHES] if search else views
    lines = [
        f"{signature(view)}: {view.question}"
        + (f"\n  {', '.join(column.name for column in view.columns)}" if place < WITH_COLUMNS and view.columns else "")
        for place, view in enumerate(shown)
    ]
    rest = [f"{len(views) - len(shown)} more match; add a word."] if len(views) > len(shown) else []
    return _fitted([*lines, *rest, "`describe` explains the columns of a view."], "Give a `search`.")


def descriptions(views: Sequence[Relation]) -> str:
    return _fitted([line for view in views for line in _described(view)], "Describe fewer views at once.")


def _described(view: Relation) -> Iterator[str]:
    yield f"## {signature(view)} ({view.kind})"
    yield " ".join(view.description.split())
    if view.grain:
        yield f"One row per: {', '.join(view.grain)}"
    yield from (f"- {column.name} {column.type}: {column.description}" for column in view.columns)


def _fitted(lines: list[str], advice: str) -> str:
    text = "\n".join(lines)
    if len(text) <= MOST_CHARACTERS:
        return text
    return text[:MOST_CHARACTERS].rpartition("\n")[0] + f"\nThe rest was cut. {advice}"
