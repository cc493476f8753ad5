"""The store that a user's name for a warehouse stands for."""

from __future__ import annotations

import os
from pathlib import Path

from tracewh.location import bucket_url, warehouse_location
from tracewh.store.interface import Store
from tracewh.store.on_disk import DiskStore


def store_at(name: str | os.PathLike[str] | None, read_only: bool = False) -> Store:
    store: Store
    if bucket_url(location := warehouse_location(name)):
        from tracewh.store.in_bucket import BucketStore

        store = BucketStore(location)
    else:
        store = DiskStore(Path(location))
    store.is_read_only = read_only
    return store
