"""Say why a query failed, in the warehouse's own terms."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from tracewh.catalog import Catalog
from tracewh.errors import QueryError, TracewhError
from tracewh.names import nearest
from tracewh.store import layout
from tracewh.store.interface import Store

NO_TABLE = re.compile(r"Table with name \"?(.+?)\"? does not exist")
NO_COLUMN = re.compile(r'(?:Referenced column|does not have a column named|Column) "(.+?)"')
OWN_FILE = re.compile(r"/(?:traces/\w\w/[\w-]+|batches/\d+|log)/[^/]*\.parquet")
OWN_ERROR = re.compile(r"Invalid Input Error: (.*(?:`tracewh |tracewh_run).*)")


@contextmanager
def plain_errors(store: Store, query: str = "") -> Iterator[None]:
    """What DuckDB or the system raises becomes one of tracewh's own errors."""
    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except RuntimeError as error:  # how DuckDB passes on what a signal's handler raised
        if "Query interrupted" not in str(error):
            raise
        raise error.__cause__ or KeyboardInterrupt from None
    except duckdb.Error as error:
        raise QueryError(explained(error, layout.load_catalog(store), query)) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TracewhError(f"{error.filename or store.location}: {error.strerror or error}") from None


def explained(error: duckdb.Error, catalog: Catalog, query: str = "") -> str:
    """DuckDB's message, but for a wrong name the nearest names of the warehouse."""
    message = str(error)
    if own := OWN_ERROR.match(message):
        return own[1]
    if OWN_FILE.search(message.partition("\n")[0]) and "Binder" not in message:
        return f"{message.splitlines()[0]}; `tracewh verify` checks the warehouse's files"
    if table := NO_TABLE.search(message):
        return f"there is no table or view {table[1]}{nearest(table[1], catalog.relations) or '; see `tracewh views`'}"
    if column := NO_COLUMN.search(message.partition("\n")[0]):
        named = [catalog.relations[word] for word in set(re.findall(r"\w+", query.lower())) & set(catalog.relations)]
        columns = {c.name for relation in named for c in relation.columns}
        if column[1].lower() not in columns and (advice := nearest(column[1], columns)):
            return f"there is no column {column[1]}{advice}"
    return message
