"""What the results of comparisons and replays share."""

from __future__ import annotations

from datetime import datetime
from typing import Any

import msgspec


class Result(msgspec.Struct, kw_only=True):
    def to_dict(self) -> dict[str, Any]:
        """As `--format json` prints it."""
        return msgspec.to_builtins(self, builtin_types=(datetime,))
