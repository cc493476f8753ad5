"""Write a user's file whole or not at all."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tracewh.errors import TracewhError, UsageError
from tracewh.location import as_given, bucket_url


def checked_output(path: Path, warehouse: Path) -> Path:
    """No output may land among the warehouse's files."""
    if bucket_url(str(path)):
        raise UsageError(f"{as_given(path)} is not a local file; write the output to a disk, and upload it afterwards")
    target = path.expanduser().resolve()
    if warehouse.resolve() in (target, *target.parents):
        raise UsageError(f"{path} is inside the warehouse: write it elsewhere")
    return target


@contextmanager
def drafted(path: Path, warehouse: Path) -> Iterator[Path]:
    """A draft that becomes the user's file when it is complete."""
    target = checked_output(path, warehouse)
    if target.exists() and not target.is_file() and not target.is_dir():  # such as /dev/stdout
        yield path
        return
    if not target.parent.is_dir() or target.is_dir():
        cause = "it is a folder; name a file" if target.is_dir() else "there is no such folder; create it first"
        raise TracewhError(f"cannot write {path}: {cause}")
    draft = target.with_name(f".tracewh-{secrets.token_hex(4)}")
    try:
        yield draft
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
