"""Take captures from a bucket. A note in the warehouse remembers what each object held, so none is fetched twice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from tracewh.errors import RefusedError
from tracewh.ingest.fetching import fetch, look_up, refusal_of_all
from tracewh.ingest.plan import Job
from tracewh.names import short_digest
from tracewh.objects import Object, Objects, at_once, escaped
from tracewh.sources.files import WAREHOUSE_MARK, File, Unreadable, unpacked
from tracewh.store import seen
from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest
from tracewh.store.seen import SEEN_FOLDER, Seen
from tracewh.store.tidy import if_possible


class RemoteFiles:
    """Of one bucket."""

    def __init__(self, store: Store, bucket: str) -> None:
        self._store, self._objects = store, Objects(bucket)
        self._note = f"{SEEN_FOLDER}/{short_digest(f'{self._objects.endpoint} {bucket}')}.json.gz"
        self._seen = seen.read(store, self._note)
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
        manifest.load(("digest", digest) for known in fresh.values() for digest in known.digests)
        for known in fresh.values():
            known.has_company |= not known.digests
            known.digests = [digest for digest in dict.fromkeys(known.digests) if manifest.find("digest", digest)]
        if fresh:
            with if_possible():
                seen.write(self._store, self._note, seen.read(self._store, self._note) | fresh)

    def _new(self, found: list[Object], manifest: Manifest) -> list[Object]:
        same = {one.name: noted for one in found if (noted := self._seen.get(one.name)) and noted.tag == one.tag}
        known = seen.still_stored(same, manifest)
        new_in = defaultdict(list)
        for one in (one for one in found if one.name not in known):
            new_in[PurePosixPath(one.name).parent].append(one)
        # Only a folder with a capture of several files is read as a whole.
        shared = {PurePosixPath(name).parent for name, noted in known.items() if noted.has_company and noted.digests}
        again = shared & new_in.keys()
        return [
            o
            for o in found
            if o.name not in known or (known[o.name].has_company and PurePosixPath(o.name).parent in again)
        ]

    def _object_of(self, name: PurePosixPath) -> PurePosixPath | None:
        """Itself, or the archive that it is in."""
        return next((path for path in (name, *name.parents) if path in self._fetched), None)


def _outside_warehouses(found: list[Object], named: str) -> list[Object]:
    """Nor what is empty, as a folder marker is. An object that was named stays in any case."""
    marks = tuple(
        one.name.removesuffix(WAREHOUSE_MARK) for one in found if one.name.rpartition("/")[2] == WAREHOUSE_MARK
    )
    return [one for one in found if one.name == named or (one.size and not one.name.startswith(marks))]
