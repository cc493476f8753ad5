"""A prefix in an object store, through obstore. Errors name their cause, and never a credential.

An object is absent only if the store says that there is no such key. A key is odd if obstore cannot address it.
"""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlsplit

from tracewh.errors import BucketError, TracewhError
from tracewh.objects import failures, settings
from tracewh.objects.failures import Kind, RequestError
from tracewh.objects.settings import RETRIES, TIMEOUTS

__all__ = ["RETRIES", "Object", "Objects", "at_once", "escaped"]

T = TypeVar("T")
AT_ONCE = 16
PUT_TRIES = 8
ODD_PART = re.compile(r"(?<![^/])(?:/|\.\.?(?![^/]))|/\Z|[\x00-\x1f\x7f\ud800-\udfff]")
"""A slash at an end or after another, a folder `.` or `..`, a control character, or a byte that is not UTF-8."""
ANY_NAME = "tracewh-probe"


class Object(NamedTuple):
    name: str
    """Within the prefix."""
    size: int
    modified: float
    tag: str


class Objects:
    def __init__(self, url: str) -> None:
        try:
            import obstore
        except ImportError:
            raise TracewhError(f"{url} needs the extra cloud: run pip install '.[cloud]' in tracewh's folder") from None
        self.url = url.rstrip("/")
        scheme, _, rest = self.url.partition("://")
        bucket, _, self._prefix = rest.partition("/")
        self._is_s3, self._errors = scheme == "s3", obstore.exceptions
        settings.check_bucket(bucket)
        if self._is_s3:
            settings.check_s3_headers()
        self.endpoint = settings.s3_endpoint() if self._is_s3 else ""
        options = TIMEOUTS | {"allow_http": self.endpoint.startswith("http:") or not self._is_s3}
        with self._explained("open", ""):
            self._store: Any = obstore.store.from_url(
                f"{scheme}://{bucket}", client_options=options, retry_config=RETRIES
            )

    def listed(self, folder: str = "") -> list[Object]:
        """All files under it, however many pages that takes. Folder markers and odd keys are left out."""
        return self._files(self.entries(folder))

    def entries(self, folder: str = "") -> list[Object]:
        """As `listed`, but with odd keys, and without a request to tell an empty file from a folder marker."""
        return self._listing(folder, is_deep=True)[0]

    def top(self) -> tuple[list[Object], list[str]]:
        """The files and the folders directly under the prefix."""
        entries, folders = self._listing("", is_deep=False)
        if not entries and not folders:
            self.check_store()  # obstore takes a web page for an empty listing
        return self._files(entries), [name for name in folders if name and not ODD_PART.search(name)]

    def described(self, name: str) -> Object | None:
        if not name or name.endswith("/"):
            return None
        try:
            with self._explained("look up", name) as key:
                return self._replied(self._store.head(key), "look up")
        except RequestError as error:
            if not error.failure.status:
                raise
            # The reply to a HEAD has no body, and only the code in a body tells a missing key from a missing bucket.
            with _unless_absent(), self._explained("look up", name) as key:
                self._store.get(key)
            if error.failure.status != 404:
                raise
        return None

    def check_store(self) -> None:
        """Raise what is wrong with the store as a whole, if anything is."""
        try:
            self.described(ANY_NAME)
        except RequestError as error:
            if error.failure.kind is not Kind.OBJECT:
                raise RequestError(self._request("use", ""), error.failure) from None

    def read(self, name: str) -> bytes | None:
        with _unless_absent(), self._explained("read", name) as key:
            reply = self._store.get(key)
            self._replied(reply.meta, "read")
            return bytes(reply.bytes())
        return None

    def download(self, name: str, target: Path) -> Object | None:
        """Whole or not at all, with the object's time. None if there is none."""
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            _unless_absent(),
            self._explained("read", name) as key,
            tempfile.TemporaryDirectory(".part", ".", target.parent) as folder,
        ):
            reply, draft = self._store.get(key), Path(folder, "part")
            found = self._replied(reply.meta, "read")
            with _about(target), draft.open("wb") as file:
                file.writelines(reply.stream())
            os.utime(draft, (time.time(), found.modified))
            draft.replace(target)
            return found
        return None

    def put(self, name: str, content: bytes | Path) -> str:
        """The new object's tag. More than 5 MiB go in parts, and the object appears only with the last."""
        with self._explained("write", name) as key:
            if isinstance(content, bytes):
                return _tag(self._store.put(key, content))
            with content.open("rb") as file:
                return _tag(self._store.put(key, file))

    def put_if_absent(self, name: str, data: bytes) -> bool:
        """What the store answers. After a lost reply, that may be about an earlier try of this very put."""
        with self._explained("write", name) as key:
            try:
                self._store.put(key, data, mode="create")
            except (self._errors.AlreadyExistsError, self._errors.PreconditionError):
                return False
        return True

    def create(self, name: str, data: bytes) -> bool:
        """Whether the object now holds this data. Of several who race, S3 may tell all to try again."""
        for tries_left in reversed(range(PUT_TRIES)):
            try:
                if self.put_if_absent(name, data):
                    return True
            except RequestError as error:
                if error.failure.kind is not Kind.PASSING or tries_left < PUT_TRIES - 2:
                    raise
            if (found := self.read(name)) is not None:
                return found == data
            time.sleep(0.05 * (PUT_TRIES - tries_left))
        raise BucketError(f"cannot {self._request('write', name)}: the store neither takes it nor has it")

    def delete(self, names: Sequence[str]) -> None:
        """Those that are gone already do no harm."""
        if not names:
            return
        try:
            with self._explained("delete", names[0]):
                self._store.delete([self._key(name) for name in names])
        except RequestError as error:
            if error.failure.kind not in (Kind.ABSENT, Kind.OBJECT):
                raise
            at_once(self._delete_one, names)  # obstore has stopped at one of them

    def _delete_one(self, name: str) -> None:
        with _unless_absent(), self._explained("delete", name) as key:
            self._store.delete(key)

    def _listing(self, folder: str, is_deep: bool) -> tuple[list[Object], list[str]]:
        folder = folder.removesuffix("/")
        try:
            with self._explained("list", folder) as key:
                if is_deep:
                    metas, folders = self._store.list(key or None).collect(), []
                else:
                    found = self._store.list_with_delimiter(key or None)
                    metas, folders = found["objects"], found["common_prefixes"]
        except RequestError as error:
            if not (self._is_s3 and failures.may_be_odd_key(error.failure)):
                raise
            from tracewh.objects.exact_listing import exact_listing  # it needs obstore

            with self._explained("list", folder) as key:
                metas, folders = exact_listing(self._store, key, is_deep, error.request)
        inside = (meta for meta in metas if meta["path"] not in (key, f"{key}/"))
        return list(map(self._object, inside)), list(map(self._name, folders))

    def _files(self, entries: list[Object]) -> list[Object]:
        """obstore drops the slash that ends a folder marker, so it takes a request to tell that from a file."""
        usable = [entry for entry in entries if not ODD_PART.search(entry.name)]
        parents = {PurePosixPath(parent) for parent in {entry.name.rpartition("/")[0] for entry in usable}}
        folders = {str(folder) for parent in parents for folder in (parent, *parent.parents)}
        usable = [entry for entry in usable if entry.size or entry.name not in folders]
        doubtful = {entry.name: entry for entry in usable if not entry.size or entry.name in folders}
        checked = dict(zip(doubtful, at_once(self._as_file, doubtful.values())))
        return list(filter(None, {entry.name: checked.get(entry.name, entry) for entry in usable}.values()))

    def _as_file(self, entry: Object) -> Object | None:
        try:
            return self.described(entry.name)
        except RequestError as error:
            if error.failure.kind is not Kind.OBJECT:
                raise
            return entry  # whoever needs it will hear why it cannot be read

    def _key(self, name: str) -> str:
        return "/".join(filter(None, (self._prefix, name)))

    def _name(self, key: str) -> str:
        return key.removeprefix(f"{self._prefix}/") if self._prefix else key

    def _object(self, meta: Any) -> Object:
        return Object(self._name(meta["path"]), meta["size"], meta["last_modified"].timestamp(), _tag(meta))

    def _replied(self, meta: Any, verb: str) -> Object:
        found = self._object(meta)
        if not found.tag and not found.modified:
            raise RequestError(self._request(verb, found.name), failures.NOT_S3)
        return found

    def _request(self, verb: str, name: str) -> str:
        host = urlsplit(self.endpoint).netloc.rpartition("@")[2]
        return f"{verb} {self.url}" + (f"/{escaped(name)}" if name else "") + (f" at {host}" if host else "")

    @contextmanager
    def _explained(self, verb: str, name: str) -> Iterator[str]:
        """Gives the name's key. Errors of local files pass."""
        key = self._key(name)
        if ODD_PART.search(key):
            raise RequestError(self._request(verb, name), failures.ODD_KEY._replace(detail=repr(key)))
        try:
            yield key
        except (self._errors.BaseError, FileNotFoundError, ValueError) as error:
            if isinstance(error, FileNotFoundError) and error.errno:
                raise
            raise RequestError(self._request(verb, name), failures.of_obstore(error)) from None


def escaped(key: str) -> str:
    """With its odd parts as in a URL, so that it stays apart from other keys in a path, and is safe to print."""
    return ODD_PART.sub(lambda odd: quote(odd[0], safe="", errors="surrogateescape").replace(".", "%2E"), key)


def at_once(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    with ThreadPoolExecutor(AT_ONCE) as threads:
        try:
            return list(threads.map(function, items))
        finally:
            threads.shutdown(cancel_futures=True)


def _tag(meta: Any) -> str:
    return (meta["e_tag"] or "").strip('"')


@contextmanager
def _unless_absent() -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        if error.failure.kind is not Kind.ABSENT:
            raise


@contextmanager
def _about(path: Path) -> Iterator[None]:
    """The error of a write, as on a full disk, names no file by itself."""
    try:
        yield
    except OSError as error:
        if error.errno:
            error.filename = str(path)
        raise
