"""A number as a person reads it, in the unit that its column's name gives."""

from __future__ import annotations

import math
import re
from decimal import Decimal
from typing import Any

from tracewh.report.text import Figure, duration, number, percent, size

MOMENT = re.compile(r"(^|_)(start|end|time|origin)_ns$")
"""Points on a clock. With three digits, they would all look alike."""
COUNT = re.compile(r"(^|_)(calls|kernels|launches|events|instructions|blocks|tokens)$")
PREFIXES = ("", "k", "M", "G", "T", "P", "E")


def with_unit(column: str, value: Any) -> Any:
    """1500 in `total_ns` is "1.50 µs". Any other value, such as a name, an id or NULL, stays as it is."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal) or not math.isfinite(value):
        return value
    amount = float(value)
    if column.endswith("_ns") and not MOMENT.search(column):
        return duration(amount)
    if column.endswith("_pct"):
        return percent(amount)
    if column == "bytes" or column.endswith("_bytes"):
        return size(amount)
    for ending, factor, unit in (
        ("tflop_per_s", 1e12, "FLOP/s"),
        ("flop_per_s", 1, "FLOP/s"),
        ("flop", 1, "FLOP"),
        ("gb_per_s", 1e9, "B/s"),
        ("bytes_per_s", 1, "B/s"),
    ):
        if column.endswith(ending):
            return _with_prefix(amount * factor, unit)
    return number(amount) if COUNT.search(column) else value


def _with_prefix(amount: float, unit: str) -> Figure:
    """8.246e12 FLOP is "8.25 TFLOP"."""
    power = 0
    while abs(amount) / 1000**power >= 999.5 and power < len(PREFIXES) - 1:
        power += 1
    return Figure(f"{amount / 1000**power:.3g} {PREFIXES[power]}{unit}")
