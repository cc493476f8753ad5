"""What the SQL files declare, as plain data that loads without a SQL parser."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

Storage = Literal["trace", "gathered", "summary", "detail", "log", "none"]
KEY_COLUMNS = ("run", "trace_id")
OWN_TOPIC = "own"
UNCACHED_SUFFIX = "_uncached"


def family_of(stem: str) -> str:
    return stem.rpartition("-")[0]


class Column(msgspec.Struct):
    name: str
    type: str
    description: str
    expression: str | None = None
    """The SQL that computes a column which is not stored."""


class Relation(msgspec.Struct, kw_only=True):
    """A table, view or macro."""

    name: str
    kind: Literal["table", "view", "macro"]
    topic: str
    description: str
    sql: str
    grain: list[str] = []
    checks: list[str] = []
    order: str = ""
    """How `tracewh show` sorts the rows of a run, if not by the grain."""
    show: list[str] = []
    """The columns that `tracewh show` puts first in a table."""
    start_here: int = 0
    """Its place among the views that answer most questions, which `tracewh views` lists first. 0 for the others."""
    keywords: list[str] = []
    """Further words by which `tracewh views WORD` finds it."""
    spans: str = "one run"
    """What a row is worked out from: one trace, one run, or all runs."""
    pending: str = ""
    """For a run's summary: the cells of the row that stands for a run until it is stored."""
    reads: list[str] = []
    """For a table whose rows are computed in Python, and not by its SQL: all that this reads."""
    empty_without: list[str] = []
    """It has no rows if none of these has any. Each is a relation, with or without a WHERE clause."""
    is_temporary: bool = False
    """Whether it is a view that gets a table for as long as others are built on it."""
    columns: list[Column] = []
    parameters: list[str] = []
    depends_on: list[str] = []
    storage: Storage = "none"
    version: str = ""
    family: str = ""
    """What its versions have in common: its name, and for a user's summary, also the user's own SQL in it."""

    @property
    def stem(self) -> str:
        """How the names of its files begin, if it is computed. So rows of another definition are never read."""
        return f"{self.family}-{self.version}" if self.storage in ("gathered", "summary", "detail") else ""

    @property
    def is_batched(self) -> bool:
        return self.storage in ("gathered", "summary")

    @property
    def is_of_events(self) -> bool:
        """Whether its files lie in their traces' folders, which `prune` deletes."""
        return self.storage in ("trace", "detail")

    @property
    def is_built(self) -> bool:
        """Whether it is stored, and can be computed again from what it reads."""
        return self.storage in ("summary", "detail")

    @property
    def afresh(self) -> str:
        """The view that computes a summary."""
        return self.name + UNCACHED_SUFFIX

    @property
    def question(self) -> str:
        return self.description.partition("\n")[0]

    @property
    def is_listed(self) -> bool:
        """Whether it is meant for users. The others are the parts that views are built from."""
        return not self.name.startswith("_")

    @property
    def is_per_run(self) -> bool:
        """Whether its rows for a run are the same whatever other runs there are. A user's own view may do anything."""
        is_vouched_for = self.topic != OWN_TOPIC or self.storage == "summary"
        return is_vouched_for and self.spans != "all runs" and any(c.name == "run" for c in self.columns)

    @property
    def is_run_summary(self) -> bool:
        return self.storage == "summary" and self.spans == "one run"

    @property
    def is_run_detail(self) -> bool:
        return self.storage == "detail" and self.spans == "one run"

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that come from the manifest and not from its files, so that a run can be renamed."""
        return () if self.storage == "log" else ("run",) if self.is_run_summary else KEY_COLUMNS

    @property
    def stored_columns(self) -> list[Column]:
        return [c for c in self.columns if c.expression is None and c.name not in self.keys]


class Catalog(msgspec.Struct):
    fingerprint: str
    relations: dict[str, Relation]
    """Each after those that it builds on."""
    directory: str = ""
    constants: dict[str, str] = {}
    """The macros that have no file, with the SQL of their values."""
    left_out: list[str] = []
    """Why some of the user's own views are missing. They must not stop a nightly ingest."""

    @property
    def database(self) -> Path:
        return Path(self.directory, "warehouse.duckdb")

    @property
    def empty_warehouse(self) -> Path:
        """It has a file of no rows for each stored relation."""
        return Path(self.directory, "empty")

    def stored_as(self, *storage: Storage) -> list[Relation]:
        return [relation for relation in self.relations.values() if relation.storage in storage]

    def built(self) -> list[str]:
        return [name for name, relation in self.relations.items() if relation.is_built]

    def of_traces(self) -> list[Relation]:
        """What a batch holds for each of its traces."""
        return [relation for relation in self.stored_as("gathered", "summary") if not relation.is_run_summary]

    def of_runs(self) -> list[Relation]:
        return [relation for relation in self.relations.values() if relation.is_run_summary]

    def keys_of(self, name: str) -> dict[str, str]:
        """The key columns of a relation whose rows are known to follow from one run each. Any other has none."""
        relation = self.relations.get(name)
        columns = relation.columns if relation and relation.is_per_run else []
        return {column.name: column.name for column in columns if column.name in KEY_COLUMNS}

    def own_sql(self, name: str) -> str | None:
        """The definition of one of the user's own views."""
        relation = self.relations.get(name)
        return relation.sql if relation and relation.topic == OWN_TOPIC else None

    def under(self, names: Iterable[str], afresh: Iterable[str] = ()) -> list[Relation]:
        """These relations and all that they read. What is stored reads only its files, unless it is among `afresh`."""
        needed, computed = set(names), set(afresh)
        for relation in reversed(self.relations.values()):
            if relation.name in needed and (not relation.is_built or relation.name in computed):
                needed.update(relation.depends_on)
        return [relation for relation in self.relations.values() if relation.name in needed]
