"""The store that a user's name for a warehouse stands for."""

from __future__ import annotations

import os
from pathlib import Path

from tracewh.location import bucket_url, warehouse_location
from tracewh.store.interface import Store
from tracewh.store.on_disk import DiskStore


def store_at(name: str | os.PathLike[str] | None) -> Store:
    location = warehouse_location(name)
    if not bucket_url(location):
        return DiskStore(Path(location))
    from tracewh.store.in_bucket import BucketStore

    return BucketStore(location)
