"""Write a duration or a size for a person: three digits, in the largest unit that it reaches. Halves round up.

The SQL macro `human_time` and the pages' `common.js` follow the same rule. `tests/fixtures/durations.csv` holds the
cases that all three must pass.
"""

from __future__ import annotations


def duration_text(ns: float) -> str:
    """1500 is "1.50 µs"."""
    return _in_unit(ns, 1000, ("ns", "µs", "ms", "s"))


def size_text(count: float) -> str:
    """1536 is "1.50 KiB"."""
    return _in_unit(count, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def _in_unit(value: float, base: int, units: tuple[str, ...]) -> str:
    power = 0
    while abs(value) / base**power >= 999.5 and power < len(units) - 1:
        power += 1
    scaled = abs(value) / base**power
    decimals = 0 if power == 0 or scaled >= 99.95 else 1 if scaled >= 9.995 else 2
    digits = (abs(value) / (base**power / 10**decimals) + 0.5) // 1
    sign = "-" if value < 0 and digits else ""
    return f"{sign}{digits / 10**decimals:,.{decimals}f} {units[power]}"
