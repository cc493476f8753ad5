from contextlib import closing
from types import SimpleNamespace

import pytest

import tracewh
from support import CORPUS, PAIRS, command
from support.views import CATALOG, VIEWS, violations
from tracewh.store.connection import connect
from tracewh.store.on_disk import DiskStore


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """The whole corpus in one warehouse. Each relation is computed once, and kept for those that build on it."""
    folder = tmp_path_factory.mktemp("corpus") / "all.wh"
    result = command("ingest", CORPUS, *PAIRS.glob("[cl]*/"), "-w", folder)
    assert " 1 refused" in result.stdout + result.stderr, "only the Git LFS pointer may be refused"
    with closing(connect(DiskStore(folder), CATALOG)) as connection:
        for table in CATALOG.relations.values():
            if table.kind == "table" and table.storage != "log" and table.name != "_manifest":
                connection.execute(f"CREATE TEMP TABLE {table.name} AS FROM warehouse.{table.name}")
        broken = []
        for view in VIEWS:
            broken += violations(connection, view)
            connection.execute(f"ALTER TABLE checked RENAME TO {view.name}")

        def rows(query, *params):
            return connection.execute(query, params).fetchall()

        yield SimpleNamespace(broken=broken, rows=rows, warehouse=tracewh.open(folder))
