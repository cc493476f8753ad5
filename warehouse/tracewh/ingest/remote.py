"""Take captures from a bucket. A note in the warehouse remembers what each object held, so none is fetched twice."""

from __future__ import annotations

import gzip
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import msgspec

from tracewh.errors import RefusedError
from tracewh.ingest.fetching import fetch, look_up, refusal_of_all
from tracewh.ingest.plan import Job
from tracewh.names import short_digest
from tracewh.objects import Object, Objects, at_once, escaped
from tracewh.sources.files import WAREHOUSE_MARK, File, Unreadable, unpacked
from tracewh.store.layout import GoneError, Store
from tracewh.store.manifest import Manifest
from tracewh.store.tidy import if_possible

SEEN_FOLDER = "seen"


class Seen(msgspec.Struct, array_like=True):
    tag: str
    digests: list[str] = []
    """Of the stored captures that came from it."""
    has_company: bool = False
    """Whether it may belong with other files of its folder."""


class RemoteFiles:
    """Of one bucket."""

    def __init__(self, store: Store, bucket: str) -> None:
        self._store, self._objects = store, Objects(bucket)
        self._note = f"{SEEN_FOLDER}/{short_digest(f'{self._objects.endpoint} {bucket}')}.json.gz"
        self._seen = self._remembered()
        self._fetched: dict[PurePosixPath, tuple[str, Seen]] = {}
        self._failed: set[PurePosixPath] = set()
        self.skipped: list[str] = []

    def find(self, url: str, manifest: Manifest | None, scratch: Path) -> Iterator[File | Unreadable]:
        """Without a manifest, also those that were seen."""
        key = url.removeprefix(self._objects.url).strip("/")
        root = PurePosixPath(f"{self._objects.url}/{escaped(key)}")
        try:
            found = _outside_warehouses(look_up(self._objects, key, is_folder=url.endswith("/")), key)
            if not found:
                raise RefusedError("there is no such object or prefix")
        except RefusedError as error:
            yield Unreadable(root, error, True)
            return
        wanted = self._new(found, manifest) if manifest else found
        self.skipped += [
            f"{self._objects.url}/{one.name}"
            for one in sorted(set(found) - set(wanted))
            if self._seen[one.name].digests
        ]
        paths = [scratch / "fetched" / short_digest(f"{self._objects.url}/{one.name}") for one in wanted]
        arrived = at_once(lambda pair: fetch(self._objects, pair[0].name, pair[1]), zip(wanted, paths))
        if refusal := refusal_of_all(arrived):
            yield Unreadable(root, refusal, True)
            return
        for one, path, got in zip(wanted, paths, arrived):
            name = PurePosixPath(f"{self._objects.url}/{escaped(one.name)}")
            if isinstance(got, RefusedError):
                yield Unreadable(name, got, name == root)
            elif name not in self._fetched:
                self._fetched[name] = one.name, Seen(one.tag)
                yield from unpacked(File(path, name, root, got.size, got.modified, f"{name}:{got.tag}"), scratch)

    def note(self, job: Job, digest: str) -> None:
        for file in (*job.files, *job.twins):
            if name := self._object_of(file.name):
                self._fetched[name][1].digests.append(digest)
                self._fetched[name][1].has_company |= len(job.files) > 1 and name == file.name

    def note_failure(self, name: PurePosixPath) -> None:
        self._failed.update(filter(None, [self._object_of(name)]))

    def remember(self, manifest: Manifest) -> None:
        """Of two writers the last wins, which only costs a download."""
        fresh = dict(entry for name, entry in self._fetched.items() if name not in self._failed)
        manifest.load(("digest", digest) for seen in fresh.values() for digest in seen.digests)
        for seen in fresh.values():
            seen.has_company |= not seen.digests
            seen.digests = [digest for digest in dict.fromkeys(seen.digests) if manifest.find("digest", digest)]
        if fresh:
            with if_possible():
                self._store.overwrite(self._note, gzip.compress(msgspec.json.encode(self._remembered() | fresh), 3))

    def _new(self, found: list[Object], manifest: Manifest) -> list[Object]:
        known = {one.name: seen for one in found if (seen := self._seen.get(one.name)) and seen.tag == one.tag}
        manifest.load(("digest", digest) for seen in known.values() for digest in seen.digests)
        known = {name: seen for name, seen in known.items() if all(manifest.find("digest", d) for d in seen.digests)}
        new_in = defaultdict(list)
        for one in (one for one in found if one.name not in known):
            new_in[PurePosixPath(one.name).parent].append(one)
        # Only a folder with a capture of several files is read as a whole.
        shared = {PurePosixPath(name).parent for name, seen in known.items() if seen.has_company and seen.digests}
        again = shared & new_in.keys()
        return [
            o
            for o in found
            if o.name not in known or (known[o.name].has_company and PurePosixPath(o.name).parent in again)
        ]

    def _object_of(self, name: PurePosixPath) -> PurePosixPath | None:
        """Itself, or the archive that it is in."""
        return next((path for path in (name, *name.parents) if path in self._fetched), None)

    def _remembered(self) -> dict[str, Seen]:
        if not self._store.has_locks:
            (self._store.root / self._note).unlink(missing_ok=True)  # unlike other files, it changes
        with suppress(GoneError, OSError, EOFError, zlib.error, msgspec.DecodeError):
            return msgspec.json.decode(gzip.decompress(self._store.path(self._note).read_bytes()), type=dict[str, Seen])
        return {}


def _outside_warehouses(found: list[Object], named: str) -> list[Object]:
    """Nor what is empty, as a folder marker is. An object that was named stays in any case."""
    marks = tuple(
        one.name.removesuffix(WAREHOUSE_MARK) for one in found if one.name.rpartition("/")[2] == WAREHOUSE_MARK
    )
    return [one for one in found if one.name == named or (one.size and not one.name.startswith(marks))]
