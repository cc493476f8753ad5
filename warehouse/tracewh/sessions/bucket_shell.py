"""Let a stock shell, which cannot read a bucket, open what the cache holds of one."""

from __future__ import annotations

import fcntl
import logging
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from tracewh.catalog import Catalog
from tracewh.catalog.storage_sql import LOG_FOLDER
from tracewh.sessions import reading, shell_views
from tracewh.store import checked, disk, log
from tracewh.store import connection as db
from tracewh.store.cache import cache_bytes
from tracewh.store.in_bucket import BucketStore
from tracewh.store.layout import DATABASE_FILE


def mirror(bucket: BucketStore, catalog: Catalog, runs: Sequence[str]) -> Path:
    """Fetch all summaries, and the events of these runs, or without any, of all if they fit. Returns the database."""
    bucket.root.mkdir(parents=True, exist_ok=True)
    # The shell inherits this lock, so that nothing leaves the cache while it runs.
    os.set_inheritable(lock := os.open(bucket.cache.lock, os.O_RDWR | os.O_CREAT), True)
    fcntl.flock(lock, fcntl.LOCK_SH)
    summaries = [relation.name for relation in catalog.relations.values() if relation.is_batched]
    events = [relation for relation in catalog.relations.values() if relation.is_of_events]
    with reading.session(bucket, catalog, reading.Scope(None, summaries)) as connection:
        reading.check_runs(connection, runs)
        if runs:
            db.keep_runs(connection, runs)
        names = [name for own in db.file_names(connection, events).values() for name in own]
    folders = {name.rpartition("/")[0] for name in names}
    if runs or sum(file.size for file in bucket.listed(*folders)) <= cache_bytes():
        checked.for_queries(bucket, names)
    else:
        logging.getLogger("tracewh").warning("tracewh: the events do not fit in the cache: name the runs with --run")
    _keep_only_the_newest_log(bucket)
    for name, content in shell_views.empty_files(catalog).items():
        disk.make_folder((bucket.root / name).parent)
        (bucket.root / name).write_bytes(content)
    disk.move(Path(shutil.copyfile(catalog.database, bucket.root / f"{os.getpid()}.part")), bucket.root / DATABASE_FILE)
    return bucket.root / DATABASE_FILE


def _keep_only_the_newest_log(bucket: BucketStore) -> None:
    """A shell reads every file that is there, also those that a checkpoint has overruled."""
    with log.held(bucket) as state:
        for name in set(bucket.cache.names(LOG_FOLDER)) - {span.name for span in state.cover}:
            bucket.cache.note_deletions()
            bucket.forget(name)
