"""Find the compiled catalog, and compile it only when the SQL has changed.

Compiling takes seconds, so the package is built with the result. With other SQL, the result is kept in
the user's cache folder.
"""

from __future__ import annotations

import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from tracewh.catalog.model import Catalog
from tracewh.location import cache_folder, forget_unused

PACKAGE = Path(__file__).parent.parent
# A wheel holds the SQL inside the package; a checkout holds it at the top.
SQL_HOME = PACKAGE if (PACKAGE / "schema").is_dir() else PACKAGE.parent.parent
PREBUILT = PACKAGE / "catalog" / "prebuilt"
DESCRIPTION = "catalog.json"


def load(own_queries: Path | None = None, own_peaks: Path | None = None) -> Catalog:
    """The built-in catalog, joined by the `.sql` files in `own_queries` and the devices in `own_peaks`."""
    own_files = sorted(own_queries.rglob("*.sql")) if own_queries else []
    own_peaks = own_peaks if own_peaks and own_peaks.is_file() else None
    fingerprint = _fingerprint(own_files, own_peaks)
    found = _read(PREBUILT / fingerprint) or _read(cache_folder() / "catalogs" / fingerprint)
    if not found:
        found = compile_into(cache_folder() / "catalogs", own_files, own_peaks)
        forget_unused(cache_folder() / "catalogs")
    return found


def _fingerprint(own_files: Sequence[Path], own_peaks: Path | None) -> str:
    return _digest([*own_files, own_peaks] if own_peaks else own_files, builtin_digest())


def builtin_files() -> list[Path]:
    return sorted((SQL_HOME / "schema").glob("*.sql")) + sorted((SQL_HOME / "queries").glob("*/*.sql"))


@functools.cache
def builtin_digest() -> str:
    code = [file for package in ("catalog", "separable") for file in sorted((PACKAGE / package).glob("*.py"))]
    return _digest([*builtin_files(), *code, PACKAGE / "versions.py", PACKAGE / "names.py"], "")


def _digest(files: Sequence[Path], seed: str) -> str:
    digest = hashlib.sha256(seed.encode())
    for file in files:
        digest.update(os.fsencode(file.name) + b"\0" + file.read_bytes())
    return digest.hexdigest()[:16]


def _read(folder: Path) -> Catalog | None:
    try:
        catalog = msgspec.json.decode((folder / DESCRIPTION).read_bytes(), type=Catalog)
    except (OSError, msgspec.DecodeError):
        return None
    with suppress(OSError):
        os.utime(folder)
    catalog.directory = str(folder)
    return catalog if catalog.database.is_file() and catalog.empty_warehouse.is_dir() else None


def compile_into(folder: Path, own_files: Sequence[Path] = (), own_peaks: Path | None = None) -> Catalog:
    """A user's views are added to a copy of the built-in catalog, which is quick."""
    from tracewh.catalog.build import build_database
    from tracewh.catalog.parse import parse_library, with_own

    base = load(None, own_peaks) if own_files else None
    catalog = Catalog(_fingerprint(own_files, own_peaks), {})
    builtin = base.relations if base else {}
    catalog.relations = (
        with_own(builtin, list(own_files), catalog.left_out) if base else parse_library(builtin_files(), own_peaks)
    )
    target = folder / catalog.fingerprint
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        if base:
            shutil.copytree(base.directory, draft, copy_function=shutil.copyfile, dirs_exist_ok=True)
        build_database(msgspec.structs.replace(catalog, directory=str(draft)), catalog.relations.keys() - builtin)
        (draft / DESCRIPTION).write_bytes(msgspec.json.encode(catalog))
        if target.exists() and not _read(target):  # damaged
            shutil.rmtree(target, ignore_errors=True)
        with suppress(OSError):  # another process was first
            draft.rename(target)
    return msgspec.structs.replace(catalog, directory=str(target))
