"""Rows as aligned text that fits the terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import IO, Any

from rich.cells import cell_len

from tracewh.report.cells import cell_text
from tracewh.report.labels import labels_of
from tracewh.report.text import Figure, inert, shorten

GAP = "  "
NARROWEST_TEXT = 16
NARROWEST_NAME = 32
NARROWEST = {"run": NARROWEST_NAME, "input_dims": 28, "time": 19}
IDS = ("run", "trace_id", "pid", "tid")


def write_table(columns: Sequence[str], rows: Sequence[Sequence[Any]], out: IO[str], width: int | None) -> None:
    cells = [[inert(name), *(_cell(row[i]) for row in rows)] for i, name in enumerate(columns)]
    numeric = [any(_is_number(row[i]) for row in rows) for i in range(len(columns))]
    widths = {i: max(map(cell_len, column)) for i, column in enumerate(cells)}
    if width:
        # An id says something only where it tells rows apart.
        dull = [name == "name_id" or (name in IDS and len(set(own[1:])) < 2) for name, own in zip(columns, cells)]
        widths = _fit(widths, columns, numeric, dull, width)
    for i, size in widths.items():
        labels = labels_of(cells[i][1:], size)
        cells[i][1:] = [labels[cell] for cell in cells[i][1:]]
    for line in range(len(rows) + 1):
        out.write(GAP.join(_padded(cells[i][line], size, numeric[i]) for i, size in widths.items()).rstrip() + "\n")
        if line == 0:
            out.write(GAP.join("─" * size for size in widths.values()) + "\n")
    if hidden := [inert(name) for i, name in enumerate(columns) if i not in widths]:
        note = f"(no room for {', '.join(hidden)}; --format csv shows all)"
        out.write(textwrap.fill(note, width or len(note), break_on_hyphens=False) + "\n")
    if not rows:
        out.write("(no rows)\n")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal | Figure) and not isinstance(value, bool)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 1 or value == 0 else f"{value:.3g}"
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    if isinstance(value, dict):
        return inert(" ".join(f"{key}={cell_text(item)}" for key, item in value.items()))
    return "NULL" if value is None else inert(cell_text(value))


def _fit(
    natural: dict[int, int], names: Sequence[str], numeric: list[bool], dull: list[bool], room: int
) -> dict[int, int]:
    """Numbers are never cut. Text is shortened first; then columns are left out."""

    def narrowest(i: int) -> int:
        floor = NARROWEST_NAME if names[i].endswith("name") else NARROWEST.get(names[i], NARROWEST_TEXT)
        return natural[i] if numeric[i] else min(natural[i], max(floor, len(names[i])))

    widths = {i: narrowest(i) for i in natural}

    def spare() -> int:
        return room - sum(widths.values()) - len(GAP) * (len(widths) - 1)

    for i in sorted(natural, key=lambda i: (not dull[i], -i)):
        if spare() < 0 and len(widths) > 1:
            del widths[i]
    while spare() > 0 and (cut := [i for i in widths if widths[i] < natural[i]]):
        widths[min(cut, key=widths.__getitem__)] += 1
    return widths


def _padded(text: str, width: int, right: bool) -> str:
    characters = width
    while cell_len(text) > width and characters > 0:  # some characters take two cells
        text, characters = shorten(text, characters), characters - 1
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding
