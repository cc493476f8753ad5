"""The folder of a site. It may hold files of the user's too, and those are never changed or deleted.

A note in it says what each page was made from, so that a page is written once.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from tracewh.errors import TracewhError
from tracewh.report.site import names

DRAFT = re.compile(r"\.(.+)-\d+")
"""A file that is being written: a dot, its name, and the id of the process."""
SITE_PAGE = re.compile(rb'href="(?:\.\./)?(?:tracewh-)?assets/style\.css">.*<footer>Made by tracewh\.', re.DOTALL)
"""Every version's site has this in each page. A report that was written alone has not, as it holds its styles."""


class Folder:
    def __init__(self, path: Path) -> None:
        """It changes nothing yet."""
        self._path = path
        if path.exists() and not path.is_dir():
            raise TracewhError(f"{path} is a file: name a folder")
        for name in (names.INDEX, names.TEAM):
            if (path / name).exists() and not _is_site_page(path / name):
                raise TracewhError(f"{path} holds other pages, such as {name}: name a new or empty folder")
        self._before: dict[str, str] = {}
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._before = msgspec.json.decode((path / names.NOTE).read_bytes(), type=dict[str, str])
        self._now: dict[str, str] = {}

    def keep_if_current(self, name: str, key: str) -> bool:
        """Whether the page is there, and was made from what `key` stands for. If so, it stays."""
        is_current = self._before.get(name) == key and (self._path / name).exists()
        if is_current:
            self._now[name] = key
        return is_current

    def put_page(self, name: str, text: str, key: str = "") -> None:
        self.put(name, text)
        self._now[name] = key

    def put(self, name: str, text: str) -> None:
        """Whole or not at all. A file that would not change keeps its time."""
        file, data = self._path / name, text.encode(errors="replace")
        if not file.exists() or file.read_bytes() != data:
            file.parent.mkdir(parents=True, exist_ok=True)
            (draft := file.with_name(f".{file.name}-{os.getpid()}")).write_bytes(data)
            draft.replace(file)

    def remove_stale_pages(self) -> None:
        """By what is there, as the note lacks the pages of a command that was killed."""
        for subfolder in names.SUBFOLDERS:
            for file in self._path.glob(f"{subfolder}/*"):
                is_stale = f"{subfolder}/{file.name}" not in self._now and names.PAGE_FILE.fullmatch(file.name)
                if (is_stale and _is_site_page(file)) or names.PAGE_FILE.fullmatch(_drafted_name(file)):
                    file.unlink(missing_ok=True)
        for file in self._path.glob(".*"):
            if _drafted_name(file) in (names.INDEX, names.TEAM, names.NOTE):
                file.unlink(missing_ok=True)
        self._before = {}

    def write_note(self) -> None:
        self.put(names.NOTE, msgspec.json.encode(self._before | self._now, order="sorted").decode())


def _is_site_page(file: Path) -> bool:
    return file.is_file() and bool(SITE_PAGE.search(file.read_bytes()))


def _drafted_name(file: Path) -> str:
    """Empty if it is no draft."""
    draft = DRAFT.fullmatch(file.name)
    return draft[1] if draft else ""
