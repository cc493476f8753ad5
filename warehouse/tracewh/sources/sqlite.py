"""Open a SQLite file that may come from anyone."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tracewh import limits
from tracewh.errors import RefusedError
from tracewh.sources.source import Source

MAGIC = b"SQLite format 3\0"
LAST_ROWID = 2**63 - 1
Span = str
"""What follows a table's name in a query for a range of its rows, in the order of their rowids."""


def is_sqlite(source: Source) -> bool:
    return source.raw_head.startswith(MAGIC)


def table_names(source: Source) -> frozenset[str]:
    """The ordinary tables; none if this is no SQLite file."""
    if not is_sqlite(source):
        return frozenset()
    with connect(source) as database:
        return ordinary_tables(database)


def column_names(database: sqlite3.Connection, table: str) -> list[str]:
    """Empty if there is no such table."""
    return [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]


@contextmanager
def connect(source: Source | Path) -> Iterator[sqlite3.Connection]:
    """Read-only, with nothing left beside the file. Any SQLite error inside the block refuses the file.

    The file's own views and virtual tables cannot be read: they are code, and could run for ever.
    """
    path = source if isinstance(source, Path) else source.path
    log = path.with_name(path.name + "-wal")
    if log.is_file() and log.stat().st_size:
        raise RefusedError(
            f"its latest rows are still in {log.name}: wait for the writer to finish, or fold them in "
            "with `sqlite3 FILE 'PRAGMA wal_checkpoint(TRUNCATE)'`"
        )
    if _ends_inside_a_page(path):
        raise RefusedError("the SQLite file is damaged or cut off (it ends inside a page)")
    try:
        # A statement that lists thousands of keys takes megabytes, so few are kept.
        uri = f"{path.absolute().as_uri()}?immutable=1"
        with closing(sqlite3.connect(uri, uri=True, cached_statements=4)) as database:
            database.text_factory = lambda data: data.decode("utf-8", "replace")
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.MAX_EVENT_BYTES)
            database.executescript("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON")
            _hide_code(database)
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise RefusedError(f"the SQLite file is damaged or cut off ({error})") from None


def ordinary_tables(database: sqlite3.Connection) -> frozenset[str]:
    rows = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
    return frozenset(str(name) for (name,) in rows)


def spans(database: sqlite3.Connection, table: str, size: int) -> Iterator[Span]:
    """Ranges of rowids that hold `size` rows each, also where rows have been deleted."""
    query = f"SELECT rowid FROM {quoted(table)} WHERE rowid >= ? ORDER BY rowid LIMIT 1 OFFSET {size}"
    low = -LAST_ROWID
    while edge := database.execute(query, [low]).fetchone():
        if not isinstance(edge[0], int) or edge[0] <= low:
            raise RefusedError(f"the SQLite file is damaged (the rows of {table} are out of order)")
        yield span(low, edge[0] - 1)
        low = edge[0]
    yield span(low, LAST_ROWID)


def span(first: int, last: int) -> Span:
    return f"NOT INDEXED WHERE rowid BETWEEN {first} AND {last}"


def rowid_column(database: sqlite3.Connection, table: str) -> str:
    """A primary key that needs no index is another name for the rowid."""
    query = """SELECT name FROM pragma_table_info(:table)
        WHERE pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(:table) WHERE origin = 'pk')"""
    return next((name for (name,) in database.execute(query, {"table": table})), "rowid")


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _ends_inside_a_page(path: Path) -> bool:
    """SQLite misses whole pages itself, but reads the lost end of the last one as zeros."""
    with path.open("rb") as file:
        header = file.read(32)
    page_size, pages = int.from_bytes(header[16:18]), int.from_bytes(header[28:32])
    page_size = 65536 if page_size == 1 else page_size
    return (pages - 1) * page_size < path.stat().st_size < pages * page_size


def _hide_code(database: sqlite3.Connection) -> None:
    rows = database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND rootpage = 0")
    hidden = {str(name).lower() for (name,) in rows}

    def authorize(action: int, table: str | None, _column: object, _schema: object, view: str | None) -> int:
        names = {(view or "").lower(), (table or "").lower() if action == sqlite3.SQLITE_READ else ""}
        return sqlite3.SQLITE_DENY if names & hidden else sqlite3.SQLITE_OK

    database.set_authorizer(authorize)
