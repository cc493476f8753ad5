"""Find the tables and views that some words are about."""

from __future__ import annotations

import re
from collections.abc import Iterable

from tracewh.catalog.model import Relation

FILLER_WORDS = frozenset(
    ("a", "an", "and", "are", "by", "do", "does", "for", "how", "in", "is", "my", "of", "on", "the", "to", "what",
     "when", "where", "which", "why")
)  # fmt: skip
"""They are left out of a search, so that a question can be typed as it is."""
SYNONYMS = {"cpu": ("host",), "hbm": ("dram",), "vram": ("memory",), "copy": ("copies",)}


def in_reading_order(views: Iterable[Relation]) -> list[Relation]:
    """First those that answer most questions, and then the others by topic."""
    return sorted(views, key=lambda view: (not view.start_here, view.start_here, view.topic, view.name))


def search(views: Iterable[Relation], text: str) -> list[Relation]:
    """The views that mention all the words, best first. If none does, those that mention the most of them."""
    typed = _words(text)
    words = [_singular(word) for word in typed if word not in FILLER_WORDS] or typed
    scored = [(view, [_score(view, word) for word in words]) for view in in_reading_order(views)]
    most = max((sum(map(bool, scores)) for _, scores in scored), default=0)
    needed = most if len(text.split()) > 1 else len(words)  # a name such as idle_gaps must match in all its parts
    found = [(view, sum(scores)) for view, scores in scored if needed and sum(map(bool, scores)) == needed]
    found.sort(key=lambda pair: (_words(pair[0].name) != typed, -pair[1]))
    best = [view for view, _ in found]
    return best + [view for view, _ in scored if view not in best and _holds(view, text.strip().lower())]


def _holds(view: Relation, text: str) -> bool:
    """Anywhere in a name, as `_ns` is in wall_ns."""
    return any(text in name.lower() for name in (view.name, view.question, *(column.name for column in view.columns)))


def _score(view: Relation, word: str) -> int:
    """A word counts for more in a name than in a question, and for least in the description of a column."""
    places = (
        (8, " ".join([view.name, *view.keywords])),
        (4, view.question),
        (2, f"{view.topic} {view.description}"),
        (2, " ".join(column.name for column in view.columns)),
        (1, " ".join(column.description for column in view.columns)),
    )
    starts = (word, *SYNONYMS.get(word, ()))
    return sum(weight for weight, text in places if any(found.startswith(starts) for found in _words(text)))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _singular(word: str) -> str:
    """Near enough, as a word only has to match the start of another."""
    return re.sub(r"(?<=\w{3})(ies|s)$", "", word)
