"""One value from a query, as JSON or as the text of a cell."""

from __future__ import annotations

import functools
import json
import math
from datetime import datetime
from decimal import Decimal
from typing import Any

from tracewh.report.text import CONTROL


def to_json(value: Any, indent: int | None = None, compact: bool = False) -> str:
    text = _encoder(indent, compact).encode(_plain(value))
    return CONTROL.sub(lambda match: match[0] if match[0] == "\n" else f"\\u{ord(match[0]):04x}", text)


@functools.cache
def _encoder(indent: int | None, compact: bool) -> json.JSONEncoder:
    separators = (",", ":") if compact else None
    return json.JSONEncoder(ensure_ascii=False, check_circular=False, indent=indent, separators=separators)


def cell_text(value: Any) -> str:
    plain = _plain(value)
    return "" if plain is None else plain if isinstance(plain, str) else to_json(plain)


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, (float, Decimal)):
        exact = isinstance(value, Decimal) and value == value.to_integral_value()
        return int(value) if exact else float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return value.isoformat(" ") if isinstance(value, datetime) else str(value)
