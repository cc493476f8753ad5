"""Names: digests for long content, ranges without their suffix, and help with one that was mistyped."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable

DIGEST_CHARS = 16
MOST_COMPARED = 20_000
RANGE_SUFFIX = r"(?s), (?:(?:stashed )?seq|op_id|sizes|input_op_ids) ?=.*"
"""What PyTorch adds to an operator's name in an NVTX range. SQL has the same pattern as `_range_suffix()`."""


def without_suffix(name: str) -> str:
    return re.sub(RANGE_SUFFIX, "", name) if "=" in name else name


def short_digest(data: bytes | str) -> str:
    return hashlib.sha256(os.fsencode(data)).hexdigest()[:DIGEST_CHARS]


def nearest(name: str, known: Iterable[str]) -> str:
    """The end of a message about a name that does not exist."""
    import difflib

    names = sorted(known)[-MOST_COMPARED:]
    close = difflib.get_close_matches(name, names, 3, 0.5)
    found = list(dict.fromkeys([*close, *(other for other in names if name.lower() in other.lower())]))[:5]
    return f"; did you mean {', '.join(found)}?" if found else ""


def short_dims(input_dims: str | None) -> str:
    """Without the inputs at the end that are no tensors."""
    return re.sub(r"(?:,\[\])+\]$", "]", input_dims or "")
