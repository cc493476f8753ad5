"""A warehouse in an object store. Files that are queried are fetched into a cache, which is its `root`.

Writers cannot see a reader's hold here, so a file may go after the state that names it was read. That raises
`GoneError`, and the work starts again on a newer state.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from tracewh.catalog.storage_sql import LOG_FOLDER
from tracewh.errors import BucketError, TracewhError
from tracewh.names import short_digest
from tracewh.objects import Object, Objects, at_once
from tracewh.store import disk, stages
from tracewh.store.cache import CACHED_FOLDERS, Cache, cache_bytes
from tracewh.store.interface import GoneError, Store, Stored
from tracewh.store.layout import MARK_FILE, OWN_SETTINGS, PROBE_FILE, QUERIES_FOLDER, is_own_file

RETIRED = b"retired\n"
"""What a retired commit holds for a while, in place of its rows. Its name stays taken, and listings leave it out."""
RETIRED_SECONDS = 3600
"""No writer takes so long between looking at the log and putting its commit."""
ABANDONED_SECONDS = 24 * 3600
TOP_SECONDS = 5
FEW_FOLDERS = 1000


class BucketStore(Store):
    def __init__(self, url: str) -> None:
        self._objects = Objects(url)
        self.cache = Cache(short_digest(f"{self._objects.endpoint} {self._objects.url}"))
        super().__init__(self.cache.root, self._objects.url)
        self._log: dict[str, Object] = {}
        self._top: list[Stored] = []
        self._top_expires = 0.0
        self._mirrored: list[Object] = []

    def top(self) -> list[Stored]:
        if time.monotonic() > self._top_expires:
            files, folders = self._objects.top()
            if MARK_FILE not in {file.name for file in files}:  # a console makes a folder of an empty object
                folders = [f for f in folders if f not in CACHED_FOLDERS or self._objects.listed(f)]
            self._top = [*map(_stored, files), *(Stored(folder, 0, 0) for folder in folders)]
            queries = self._objects.listed(QUERIES_FOLDER) if QUERIES_FOLDER in folders else []
            self._mirrored = [file for file in (*files, *queries) if is_own_file(file.name) or file.name == MARK_FILE]
            if any(file.name == MARK_FILE for file in files):
                self._top_expires = time.monotonic() + TOP_SECONDS
        self._mirror(self._mirrored)
        return self._top

    def listed(self, *folders: str) -> list[Stored]:
        if folders == (LOG_FOLDER,):
            return self._listed_log()
        if len(folders) <= FEW_FOLDERS:
            return [_stored(file) for part in at_once(self._objects.listed, folders) for file in part]
        wanted, tops = set(folders), {folder.partition("/")[0] for folder in folders}
        return [file for file in self.listed(*tops) if file.folder in wanted]

    def read(self, name: str) -> bytes | None:
        data = self._objects.read(name)
        return None if data is not None and _is_retired(name, len(data)) else data

    def paths(self, names: Sequence[str]) -> list[Path]:
        # The names of the log come back with other content when a prefix is emptied and used again.
        tags = {name: file.tag if (file := self._log.get(name)) else None for name in names}
        at_once(self._fetch, [name for name, tag in tags.items() if not self.cache.has(name, tag)])
        return [self.root / name for name in names]

    def now(self) -> float:
        return max((file.modified for file in self._log.values()), default=0)

    def refusal(self) -> TracewhError | None:
        return self._refusal

    def stage(self) -> AbstractContextManager[Path]:
        return stages.stage_under(self.root)

    def put_folders(self, stage: Path, names: Iterable[str]) -> None:
        def upload(file: Path) -> None:
            name = file.relative_to(stage).as_posix()
            tag = self._objects.put(name, file)
            if name.partition("/")[0] in CACHED_FOLDERS:
                self.cache.add(name, file, tag)

        folders = [stage / name for name in names]
        at_once(upload, [file for folder in folders for file in folder.iterdir()])
        for folder in folders:
            disk.remove(folder)

    def put_new(self, name: str, data: bytes, frees_room: bool = False) -> bool:
        if self._refusal:
            raise self._refusal
        return self._objects.create(name, data)

    def put(self, name: str, data: bytes) -> None:
        self._objects.put(name, data)
        if is_own_file(name):
            self._top_expires = 0

    def delete(self, *names: str) -> None:
        if names:
            self._objects.delete(names)
        if any(map(is_own_file, names)):
            self._top_expires = 0

    def delete_folders(self, *names: str) -> None:
        files = [name for name in names if name.endswith(".parquet")]
        self.delete(*files, *(file.name for file in self.listed(*(name for name in names if name not in files))))

    def retire(self, names: Sequence[str]) -> None:
        """Only a commit's name, which is one number, could be taken again."""
        young = {name for name, file in self._log.items() if self.now() - file.modified < RETIRED_SECONDS}
        blanked = [name for name in names if name in young and name.endswith(".parquet") and "-" not in name]
        expired = [name for name, file in self._log.items() if _is_retired(name, file.size) and name not in young]
        self.delete(*(name for name in names if name not in blanked), *expired)
        at_once(lambda name: self._objects.put(name, RETIRED), blanked)
        if names:
            self.cache.note_deletions()
            self._clear_cache()

    @contextmanager
    def hold(self, name: str) -> Iterator[bool]:
        try:
            with self.cache.in_use():
                yield False
        finally:
            self._clear_cache()

    def is_held(self, name: str) -> bool:
        return False

    def abandoned_stages(self) -> list[str]:
        """Only their age tells."""
        claims = self.listed(stages.STAGING_FOLDER)
        return [claim.folder for claim in claims if self.now() - claim.modified > ABANDONED_SECONDS]

    def forget(self, name: str) -> None:
        self.cache.drop(name)

    def room(self) -> float:
        return cache_bytes()

    def make_room(self, size: int) -> None:
        self.cache.make_room(size)

    @cached_property
    def _refusal(self) -> TracewhError | None:
        if self.is_read_only:
            return TracewhError(f"{self.location} is read-only")
        try:
            if self._objects.put_if_absent(PROBE_FILE, b"\n") and self._objects.put_if_absent(PROBE_FILE, b"\n"):
                reason = "its store ignores conditional puts, so two writers could lose each other's commits"
                return TracewhError(f"{self.location} cannot be written to: {reason}")
        except BucketError as error:
            return error
        return None

    def _listed_log(self) -> list[Stored]:
        self._log = log = {file.name: file for file in self._objects.listed(LOG_FOLDER)}
        present = [_stored(file) for file in log.values() if not _is_retired(file.name, file.size)]
        # Removing a run always ends with the deletion of the files of the log that knew it.
        if set(self.cache.names(LOG_FOLDER)) - {file.name for file in present}:
            self.cache.note_deletions()
        return present

    def _fetch(self, name: str) -> None:
        with self.cache.draft() as draft:
            file = self._objects.download(name, draft)
            if not file or _is_retired(name, file.size):
                raise GoneError(f"{self.location}/{name} is missing; `tracewh verify` checks the warehouse's files")
            self.cache.add(name, draft, file.tag)

    def _mirror(self, files: list[Object]) -> None:
        """The user's own files change, so each is held against the listing."""
        for name in {MARK_FILE, *OWN_SETTINGS, *self.cache.names(QUERIES_FOLDER)} - {file.name for file in files}:
            self.cache.drop(name)
        at_once(self._fetch, [file.name for file in files if not self.cache.has(file.name, file.tag)])

    def _clear_cache(self) -> None:
        with suppress(OSError, BucketError):  # the next command tries again
            self.cache.drop_deleted(lambda folders: {file.name for file in self.listed(*folders)})
            self.cache.trim_if_grown()


def _stored(file: Object) -> Stored:
    return Stored(file.name, file.size, file.modified)


def _is_retired(name: str, size: int) -> bool:
    return size == len(RETIRED) and name.startswith(f"{LOG_FOLDER}/")
