import fcntl
import os
from contextlib import closing
from types import SimpleNamespace

import pytest

import tracewh
from support import CORPUS, PAIRS, command
from support.views import CATALOG, VIEWS, violations
from tracewh.store.connection import connect
from tracewh.store.on_disk import DiskStore


@pytest.fixture(scope="session")
def corpus_warehouse(tmp_path_factory):
    """The whole corpus in one warehouse. The first process that needs it ingests it for all, so no test may edit it."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    folder, done = shared / "corpus.wh", shared / "corpus.done"
    with (shared / "corpus.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            result = command("ingest", CORPUS, *PAIRS.glob("[cl]*/"), "-w", folder)
            assert " 1 refused" in result.stdout + result.stderr, "only the Git LFS pointer may be refused"
            done.touch()
    return tracewh.open(folder)


@pytest.fixture(scope="session")
def corpus(corpus_warehouse):
    """Each relation is computed once over all runs, and kept for those that build on it."""
    with closing(connect(DiskStore(corpus_warehouse.path), CATALOG)) as connection:
        for table in CATALOG.relations.values():
            if table.kind == "table" and table.storage != "log" and table.name != "_manifest":
                connection.execute(f"CREATE TEMP TABLE {table.name} AS FROM warehouse.{table.name}")
        broken = []
        for view in VIEWS:
            broken += violations(connection, view)
            connection.execute(f"ALTER TABLE checked RENAME TO {view.name}")

        def rows(query, *params):
            return connection.execute(query, params).fetchall()

        yield SimpleNamespace(broken=broken, rows=rows, warehouse=corpus_warehouse)
