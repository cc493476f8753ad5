"""Which relations and runs a user's query reads, so that only their files are looked for."""

from __future__ import annotations

import re
from typing import Any

from tracewh.catalog import Catalog
from tracewh.catalog.model import UNCACHED_SUFFIX
from tracewh.catalog.separable import runs_read
from tracewh.store.reading import Scope


def scope_of(query: str, params: Any, catalog: Catalog) -> Scope:
    """It errs on the wide side. A relation that it misses is still found, as a shell would find it."""
    text = query.lower()
    words = set(re.findall(r"\w+", text))
    afresh = {word.removesuffix(UNCACHED_SUFFIX) for word in words if word.endswith(UNCACHED_SUFFIX)}
    named = {name for name in catalog.relations if name in words or (not name.isidentifier() and name in text)}
    relations = [relation.name for relation in catalog.under(named, afresh)]
    may_name_runs = "run" in words and ("'" in query or params)
    return Scope(runs_read(query, params, catalog) if may_name_runs else None, relations, must_exist=False)
