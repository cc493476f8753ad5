"""The results as the Python API returns them: the same data, with the method that a notebook calls to show it.

`compare/` and `replay/` make plain results, and know nothing of how they look.
"""

from __future__ import annotations

from typing import Any

from tracewh.compare.results import Check, Diff, Trend
from tracewh.replay.results import WhatIf


def _as_html(result: dict[str, Any] | Trend | Diff | Check | WhatIf) -> str:
    from tracewh.report.notebook import html_of  # it is slow to import, and only a notebook needs it

    return html_of(result)


class DisplayableSummary(dict[str, Any]):
    _repr_html_ = _as_html


class DisplayableTrend(Trend):
    _repr_html_ = _as_html


class DisplayableDiff(Diff, kw_only=True):
    _repr_html_ = _as_html


class DisplayableCheck(Check, kw_only=True):
    _repr_html_ = _as_html


class DisplayableWhatIf(WhatIf, kw_only=True):
    _repr_html_ = _as_html
