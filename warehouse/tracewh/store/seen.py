"""Which objects of a bucket have been ingested, and what each held, so that none is fetched twice."""

from __future__ import annotations

import gzip
import zlib
from contextlib import suppress

import msgspec

from tracewh.store.interface import Store
from tracewh.store.manifest import Manifest

SEEN_FOLDER = "seen"


class Seen(msgspec.Struct, array_like=True):
    tag: str
    digests: list[str] = []
    """Of the stored captures that came from it."""
    has_company: bool = False
    """Whether it may belong with other files of its folder."""


def read(store: Store, note: str) -> dict[str, Seen]:
    """By the objects' keys. A damaged note only costs downloads."""
    if data := store.read(note):
        with suppress(gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError):
            return msgspec.json.decode(gzip.decompress(data), type=dict[str, Seen])
    return {}


def write(store: Store, note: str, objects: dict[str, Seen]) -> None:
    store.put(note, gzip.compress(msgspec.json.encode(objects), 3))


def still_stored(objects: dict[str, Seen], manifest: Manifest) -> dict[str, Seen]:
    """Those of which no capture has been removed."""
    manifest.load(("digest", digest) for seen in objects.values() for digest in seen.digests)
    return {key: seen for key, seen in objects.items() if all(manifest.find("digest", d) for d in seen.digests)}


def forget_removed(store: Store, manifest: Manifest) -> None:
    for note in store.listed(SEEN_FOLDER):
        objects = read(store, note.name)
        if (kept := still_stored(objects, manifest)) != objects:
            write(store, note.name, kept)
