"""Give a build the stored tables of its traces."""

from __future__ import annotations

from collections.abc import Sequence

from tracewh.catalog import Relation, storage_sql
from tracewh.catalog.storage_sql import identifier
from tracewh.store import connection as db
from tracewh.store import log_files
from tracewh.store.entries import Entry

LARGE_FILE_EVENTS = 100_000


class Sources:
    """It makes the table `_manifest`, in which each trace has a `number`: its place among the entries.

    Unless a user's SQL needs them as text, `run` and `trace_id` are enums, in the order of their texts. Sorts, windows
    and joins then handle small integers, which halves their time.
    """

    def __init__(
        self, connection: db.Connection, entries: Sequence[Entry], locate: db.Locate, has_text_keys: bool
    ) -> None:
        self._entries, self._locate, self._is_for_users = entries, locate, has_text_keys
        rows = log_files.rows_of(0, entries)
        connection.register("entries", rows.append_column("number", [list(range(len(entries)))]))
        for key in ("run", "trace_id"):
            kind = "VARCHAR" if has_text_keys else f"ENUM (SELECT DISTINCT {key} FROM entries ORDER BY 1)"
            connection.execute(f"CREATE TYPE _{key}s AS {kind}")
        connection.execute(
            """CREATE TABLE _manifest AS
            SELECT * EXCLUDE (marks, entry) REPLACE (run::_runs AS run, trace_id::_trace_ids AS trace_id)
            FROM entries"""
        )

    def statement(self, relation: Relation) -> str:
        """Opening a file costs as much as reading thousands of rows, so only large ones are read more than once."""
        names = sorted({name for entry in self._entries if (name := entry.file_with(relation))})
        rows = storage_sql.listed_rows(relation, self._locate(names))
        are_large = sum(entry.events for entry in self._entries) >= LARGE_FILE_EVENTS * len(self._entries)
        if self._is_for_users or relation.name == "events" or (are_large and relation.is_of_events):
            return f"CREATE VIEW {identifier(relation.name)} AS {rows}"
        return f"CREATE TABLE {identifier(relation.name)} AS {rows}"
