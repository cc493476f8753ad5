"""Where each file of a site lies, from its folder."""

from __future__ import annotations

import re

from tracewh.compare.results import Series
from tracewh.names import short_digest

INDEX = "index.html"
TEAM = "across-jobs.html"
NOTE = "tracewh-site.json"
ASSETS = "tracewh-assets"
"""Not `assets`, which the folder may have for pages of its own."""
SUBFOLDERS = ("runs", "diffs", "series")
PAGE_FILE = re.compile(r"[\w-]*-[0-9a-f]{8}\.html")
"""What a page in one of the subfolders is called."""


def report(run: str) -> str:
    return _page("runs", run, run)


def diff(before: str, after: str) -> str:
    return _page("diffs", after, (before, after))


def history(series: Series) -> str:
    return _page("series", f"{series.key.job or ''} {series.key.metric}", (series.key, series.is_asked_for))


def _page(folder: str, words: str, identity: object) -> str:
    """Safe in a path and a URL, and distinct also where case does not count."""
    return f"{folder}/{re.sub(r'[^A-Za-z0-9]+', '-', words)[-60:].strip('-')}-{short_digest(repr(identity))[:8]}.html"
