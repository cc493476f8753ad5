"""All the summaries cost an ingest two seconds, however small its input. Tests that are not about them do without.

There an ingest stores one, as if another release had written the trace, and a query computes those that it reads.
"""

from contextlib import contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from support import connections
from tracewh.catalog import Catalog
from tracewh.store import catch_up, layout, tidy  # noqa: F401 - or it would import the stand-in for catch_up, and keep it

ON_DEMAND = ("ingestors/", "sources/", "ingest/", "tools/", "corpus/test_cases", "cluster/test_dask")
AT_FIRST = {"kernel_summary"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that share a warehouse go to one process."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("corpus" if item.path.parent.name == "corpus" else item.path.stem))


@pytest.fixture(scope="module", autouse=True)
def shared_duckdb(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.path.stem not in ("test_reading", "test_dask"):  # these are about the connections themselves
            connections.share(patch)
        yield


def with_their_sources(catalog, relations):
    summaries = {relation.name for relation in relations if relation.storage == "summary"}
    while (more := {r.name for r in catalog.under((), summaries) if r.storage == "summary"}) != summaries:
        summaries = more
    return summaries


@pytest.fixture(scope="module", autouse=True)
def wanted_summaries(request):
    wanted, stored_as, compute = set(AT_FIRST), Catalog.stored_as, catch_up.catch_up

    def is_wanted(relation):
        return relation.storage == "gathered" or relation.name in wanted

    def of_traces(catalog):
        return [r for r in stored_as(catalog, "gathered", "summary") if is_wanted(r) and not r.is_run_summary]

    def of_runs(catalog):
        return [r for r in stored_as(catalog, "summary") if is_wanted(r) and r.is_run_summary]

    def when_read(store, catalog, runs, needed):
        wanted.update(with_their_sources(catalog, needed))
        compute(store, catalog, runs, needed)

    with pytest.MonkeyPatch.context() as patch:
        if request.path.relative_to(Path(__file__).parent).as_posix().startswith(ON_DEMAND):
            patch.setattr(Catalog, "of_traces", of_traces)
            patch.setattr(Catalog, "of_runs", of_runs)
            patch.setattr(catch_up, "catch_up", when_read)
        yield wanted


@pytest.fixture(autouse=True)
def forget_wanted_summaries(wanted_summaries):
    wanted_summaries.intersection_update(AT_FIRST)


@pytest.fixture
def one_summary():
    with _one_summary():
        yield


@pytest.fixture(scope="module")
def one_summary_throughout():
    with _one_summary():
        yield


@contextmanager
def _one_summary():
    """The store's guarantees do not depend on how many summaries there are. The others cannot be read."""
    load_catalog = layout.load_catalog

    def thinned(store):
        catalog = load_catalog(store)
        for relation in catalog.stored_as("summary"):
            if relation.name not in AT_FIRST and relation.topic != "own":
                catalog.relations[relation.name] = replace(relation, storage="none")
        return catalog

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "load_catalog", thinned)
        yield
