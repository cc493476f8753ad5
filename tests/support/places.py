"""A place for a warehouse, on a disk or in a bucket, whose files a test can read and harm behind tracewh's back."""

import fnmatch
import gzip
import io
import itertools
import os
import shutil

import pyarrow.parquet as pq
import pytest

import tracewh
from support import s3
from tracewh.objects import Objects, at_once
from tracewh.store import cache

NUMBERS = itertools.count()
on_both = pytest.mark.parametrize("places", ["disk", "bucket"], indirect=True)
in_a_bucket = pytest.mark.parametrize("places", ["bucket"], indirect=True)


class Place:
    def open(self):
        return tracewh.open(self.location)

    def find(self, pattern):
        return sorted(name for name in self.names() if fnmatch.fnmatch(name, pattern) and "/!/" not in name)

    def files(self):
        names = self.names()
        return dict(zip(names, at_once(self.read, names)))

    def fill(self, folder):
        """With the files of a warehouse on a disk, as they are."""
        files = [file for file in folder.rglob("*") if file.is_file()]
        if isinstance(self, InBucket):
            files = [file for file in files if "/!/" not in str(file) and file.stem not in ("warehouse", "reserve")]
        at_once(lambda file: self.write(file.relative_to(folder).as_posix(), file.read_bytes()), files)
        return self

    def harm(self, name, how, position=0.4):
        """Returns what is left of the file."""
        if how == "delete":
            return self.delete(name)
        self.write(name, left := harmed(self.read(name), how, position))
        return left

    def holders_of(self, text):
        """The files that hold this text once they are unpacked, in the cache too."""
        files = self.files() | {f"cache/{name}": data for name, data in self.cached().items()}
        return sorted(name for name, data in files.items() if text in name or text in _unpacked(name, data))

    def cached(self):
        return {}

    def forget(self):
        """As on a machine that has never read it."""


class OnDisk(Place):
    def __init__(self, folder):
        self.folder, self.location = folder, str(folder)

    def names(self):
        return [file.relative_to(self.folder).as_posix() for file in self.folder.rglob("*") if file.is_file()]

    def read(self, name):
        return (self.folder / name).read_bytes()

    def write(self, name, data):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(data)

    def delete(self, *names):
        for name in names:
            (self.folder / name).unlink()


class InBucket(Place):
    def __init__(self, proxy):
        self.proxy, self.location = proxy, f"s3://{s3.BUCKET}/place{next(NUMBERS)}"
        self.objects = Objects(self.location)
        self.read, self.write = self.objects.read, self.objects.put

    def names(self):
        return [file.name for file in self.objects.listed()]

    def delete(self, *names):
        self.objects.delete(names)

    def cached(self):
        return OnDisk(self.open().path).files()

    def forget(self):
        shutil.rmtree(self.open().path, ignore_errors=True)

    def harm_cached(self, name, how, position=0.4):
        """As a disk does it: the file keeps its time."""
        file = self.open().path / name
        status = file.stat()
        file.write_bytes(harmed(file.read_bytes(), how, position))
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def harmed(data, how, position):
    at = int(position * len(data))
    return data[:at] if how == "truncate" else data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]


def _unpacked(name, data):
    if data.startswith(b"PAR1"):
        return repr(pq.read_table(io.BytesIO(data)).to_pydict()) + repr(pq.read_metadata(io.BytesIO(data)).metadata)
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode(errors="replace")


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """SeaweedFS where it is installed. moto stands in for it."""
    pytest.importorskip("obstore")
    with s3.seaweed(tmp_path_factory.mktemp("weed")) if s3.WEED else s3.moto() as port:
        yield port


@pytest.fixture
def places(request, tmp_path, monkeypatch):
    """Each call gives a new, empty place."""
    if getattr(request, "param", "disk") == "disk":
        yield lambda: OnDisk(tmp_path / f"place{next(NUMBERS)}")
        return
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "cache")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with s3.Proxy(request.getfixturevalue("s3_server")) as proxy:
        for name, setting in s3.environment(proxy.port).items():
            monkeypatch.setenv(name, setting)
        yield lambda: InBucket(proxy)
