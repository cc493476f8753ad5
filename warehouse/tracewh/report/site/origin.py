"""The sentence that says when a site was written, and from what."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from tracewh.location import bucket_url
from tracewh.report.facts import Record
from tracewh.report.text import count_of, label_text


def origin_text(location: str, where: Mapping[str, str], runs: Sequence[Record]) -> str:
    """A site gets published, so a warehouse on a disk is named without the folders above it."""
    url = bucket_url(location)
    name = url.partition("?")[0] if url else Path(location).resolve().name
    selection = f" with {label_text(where)}" if where else ""
    newest = f", the newest of {runs[0]['time']:%Y-%m-%d %H:%M} UTC" if runs else ""
    return (
        f"Written on {datetime.now(UTC):%Y-%m-%d %H:%M} UTC by tracewh {version('tracewh')}, "
        f"from {name}: {count_of(len(runs), 'run')}{selection}{newest}."
    )
