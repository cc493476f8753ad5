"""Print rows as a table, CSV, JSON or Markdown."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

from tracewh.report.cells import cell_text, to_json
from tracewh.report.text import CONTROL, inert, markdown_text

if TYPE_CHECKING:
    import duckdb

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?")


@dataclass
class Rows:
    columns: Sequence[str]
    values: Iterable[Sequence[Any]]

    @classmethod
    def of(cls, relation: duckdb.DuckDBPyRelation) -> Rows:
        """Fetched as they are printed."""
        columns = relation.columns
        # Python can have a time with a zone only through pytz.
        zoned = [str(kind) == "TIMESTAMP WITH TIME ZONE" for kind in relation.types]
        if any(zoned):
            cells = ", ".join(f"#{i + 1}" + "::VARCHAR" * cast for i, cast in enumerate(zoned))
            relation = relation.project(cells)
        return cls(columns, relation.iter_rows(10_000))

    def dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row)) for row in self.values]


def write_rows(rows: Rows, format: str, out: IO[str], width: int | None = None) -> int:
    """`width` is that of the terminal, which a table is then made to fit. Returns the number of rows."""
    counter = itertools.count()
    rows = Rows(rows.columns, (row for row, _ in zip(rows.values, counter)))
    if format == "table":
        from tracewh.report.table import write_table  # it is slow to import

        write_table(rows.columns, list(rows.values), out, width)
    else:
        {"csv": _write_csv, "json": _write_json, "markdown": _write_markdown}[format](rows, out)
    return next(counter)


def _write_json(rows: Rows, out: IO[str]) -> None:
    names = [
        f"{name}_{rows.columns[:i].count(name)}" if name in rows.columns[:i] else name
        for i, name in enumerate(rows.columns)
    ]
    opening = "["
    lines = (to_json(dict(zip(names, row))) for row in rows.values)
    while some := ",\n".join(itertools.islice(lines, 1000)):
        out.write(f"{opening}\n{some}")
        opening = ","
    out.write("[]\n" if opening == "[" else "\n]\n")


def _write_csv(rows: Rows, out: IO[str]) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_csv_cell, rows.columns))
    writer.writerows(map(_csv_cell, row) for row in rows.values)


def _csv_cell(value: Any) -> str:
    """A spreadsheet takes text that starts with an apostrophe as text, and never as a formula."""
    if not isinstance(value, str):
        return cell_text(value)
    text = CONTROL.sub(lambda match: match[0] if match[0] in "\n\t" else inert(match[0]), value)
    return "'" + text if FORMULA.match(value) and not NUMBER.fullmatch(value) else text


def _write_markdown(rows: Rows, out: IO[str]) -> None:
    out.write(f"| {' | '.join(map(markdown_text, rows.columns))} |\n|{' --- |' * len(rows.columns)}\n")
    out.writelines(f"| {' | '.join(markdown_text(cell_text(value)) for value in row)} |\n" for row in rows.values)
