"""Get stored files to work with, and refuse those that fail their checksum. A cached copy is fetched again first."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from tracewh.catalog.storage_sql import TRACES_FOLDER
from tracewh.errors import DamageError
from tracewh.store import disk, seals
from tracewh.store.interface import Store

IsSound = Callable[[str, Path], bool]


def paths(store: Store, names: Sequence[str], is_sound: IsSound) -> list[Path]:
    found = store.paths(names)
    for name, path in zip(names, found):
        if not is_sound(name, path):
            store.forget(name)
            if not is_sound(name, store.paths([name])[0]):
                what = "damaged" if path.exists() else "missing"
                raise DamageError(f"{store.location}/{name} is {what}; `tracewh verify` checks the warehouse's files")
    return found


def for_queries(store: Store, names: Sequence[str]) -> list[Path]:
    """The log and summaries are checked. The tables of events are too large for that to be done at each query."""
    return paths(store, names, lambda name, path: not has_own_checksum(name) or holds_its_seal(name, path))


def has_own_checksum(name: str) -> bool:
    """The checksums of a trace's tables are in its record instead. Its details have a dash in their names."""
    return not name.startswith(TRACES_FOLDER) or "-" in name.rpartition("/")[2]


def holds_its_seal(name: str, path: Path) -> bool:
    try:
        return _holds_its_seal(name, path, disk.version_of(path))
    except FileNotFoundError:
        return False


@functools.lru_cache(maxsize=4096)
def _holds_its_seal(name: str, path: Path, _version: object) -> bool:
    return seals.is_intact(name, path.read_bytes())
