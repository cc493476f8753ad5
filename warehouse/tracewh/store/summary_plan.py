"""How a batch's summaries are computed, which depends on its size."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from tracewh.catalog import Catalog, Relation

MANY_EVENTS = 30_000
"""Below this, planning a query costs more than running it."""
LARGE_FILE_EVENTS = 100_000
FILTERS = ("_kernels", "_transfers", "gpu_work")
"""Views that do little more than read files."""
GRAPH, GAINS, PATH = "_stretches", "_replayed_steps", "_path"
"""What the replay gives. The path has as many rows as there are events, so it is written without a table between."""


class Plan:
    def __init__(self, catalog: Catalog, wanted: Collection[str], traces: int, events: int) -> None:
        self.is_small = events < MANY_EVENTS
        self._relations = catalog.under(["processes"], afresh=wanted)
        self.stored = [r for r in self._relations if r.storage != "none" and r.name not in wanted]
        """What is read from files."""
        self.passed_on = [] if self.is_small else self._read_again(events >= LARGE_FILE_EVENTS * traces)
        kept = {*wanted, *self._worth_keeping()} - {relation.name for relation in self.passed_on} - {PATH}
        self.sources = self._sources_among(kept)
        """For each relation that gets a table, the nearest of the others that it builds on."""
        self.urgency = self._longest_chains()
        self.after = dict(self.sources)
        """What each waits for."""
        if GRAPH in self.sources and not self.is_small:
            self.after[GRAPH] = self.sources.keys() - self._from_graph_on()

    def _from_graph_on(self) -> set[str]:
        """These come last. The graph beside the large tables would take a quarter more memory, to save little time."""
        later = {GRAPH}
        for name, sources in self.sources.items():
            later |= {name} if sources & later else set()
        return later

    def _read_again(self, are_files_large: bool) -> list[Relation]:
        """A large file is as quick to read as a table, and takes no memory. Readers of `events` want few of them."""
        of_files = (r for r in self._relations if r.storage == "trace" or r.name in FILTERS)
        return [relation for relation in of_files if are_files_large or relation.name == "events"]

    def _worth_keeping(self) -> set[str]:
        """What comes from files or the replay, and what is read more than once."""
        readers = Counter(name for relation in self._relations for name in relation.depends_on)
        shared_macros = [r for r in self._relations if r.kind == "macro" and readers[r.name] > 1]
        readers.update(name for macro in shared_macros for name in macro.depends_on)
        read = (r for r in self._relations if readers[r.name] and r.kind != "macro")
        return {r.name for r in read if readers[r.name] > 1 or r.replays or r.storage != "none"} - {"_manifest", "_log"}

    def _sources_among(self, names: set[str]) -> dict[str, set[str]]:
        nearest: dict[str, set[str]] = {}
        stored = {relation.name for relation in self.stored}
        for relation in self._relations:
            direct = [] if relation.name in stored else [name for name in relation.depends_on if name in nearest]
            nearest[relation.name] = set().union(*({name} if name in names else nearest[name] for name in direct))
        return {name: sources for name, sources in nearest.items() if name in names}

    def _longest_chains(self) -> dict[str, int]:
        """How many relations at most follow each, one after the other."""
        followers = dict.fromkeys(self.sources, 0)
        for name in reversed(self.sources):
            for source in self.sources[name]:
                followers[source] = max(followers[source], followers[name] + 1)
        return followers
