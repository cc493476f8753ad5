"""A real scheduler and two workers, as processes on the loopback address."""

import json
import os
import socket
import subprocess
import sys
import time

import pytest

import tracewh
from samples.simulate import Job, write_job
from support import SAMPLES, command, ingested, rows, s3
from support.places import in_a_bucket
from support.state import summaries
from tracewh import catalog
from tracewh.build import batch
from tracewh.cluster.ingest import cluster_crew
from tracewh.derive.options import DeriveOptions
from tracewh.ingest import committing, pipeline
from tracewh.ingest.options import Options
from tracewh.opening import for_writing
from tracewh.store import layout
from tracewh.store.on_disk import DiskStore

distributed = pytest.importorskip("distributed")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
EVERYTHING = "SELECT run, trace_id, count(*), sum(hash(e)) FROM events e GROUP BY ALL ORDER BY ALL"


class Cluster:
    """Its workers have a cache of their own, and reach the S3 server through a proxy that notes their requests."""

    def __init__(self, folder, proxy):
        self.folder, self.proxy, self.processes = folder, proxy, []
        self.environment = {name: setting for name, setting in os.environ.items() if not name.startswith("AWS_")}
        self.environment |= s3.environment(proxy.port) | {"TRACEWH_CACHE": str(folder / "cache")}

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        self.processes.append(
            subprocess.Popen(command, cwd=self.folder, env=self.environment, stderr=subprocess.DEVNULL)
        )
        return self.processes[-1]

    def start_worker(self):
        return self.start("worker", self.address, "--nthreads", "1", "--no-nanny", "--local-directory", ".")


@pytest.fixture(scope="module")
def workers_proxy(s3_server):
    with s3.Proxy(s3_server) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, workers_proxy):
    cluster = Cluster(tmp_path_factory.mktemp("dask"), workers_proxy)
    try:
        scheduler, file = cluster.start("scheduler", "--port", "0", "--scheduler-file", "file"), cluster.folder / "file"
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        cluster.address = json.loads(file.read_text())["address"]
        cluster.workers = [cluster.start_worker(), cluster.start_worker()]
        with distributed.Client(cluster.address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


def test_ingest_and_sql_equal_the_local_ones(cluster, tmp_path):
    (tmp_path / "bad.json").write_text("{}")
    paths = [SAMPLES / name for name in ("pytorch", "nightly", "nsight-systems")]
    local, spread = ingested(tmp_path, *paths), tracewh.open(tmp_path / "spread.wh")
    done = command("ingest", *paths, "bad.json", "-w", "spread.wh", "--scheduler", cluster.address, cwd=tmp_path)
    assert (done.returncode, "refused  bad.json" in done.stderr) == (1, True)
    assert rows(spread, EVERYTHING) == rows(local, EVERYTHING)
    for query, is_spread in (
        (EVERYTHING, True),
        ("SELECT run, labels, time, time AS run FROM runs ORDER BY 1 DESC LIMIT 4 OFFSET 2", True),
        (
            "SELECT run, name, sum(duration_ns) FROM kernels GROUP BY ALL ORDER BY sum(duration_ns) DESC, run LIMIT 9",
            True,
        ),
        ("SELECT run, args FROM events WHERE run = 'decode' AND kind = 'kernel' ORDER BY args", True),
        ("SELECT round(geomean(duration_ns)) FROM kernels", False),
    ):
        notes = []
        found = spread.fetch(query, lambda r: (r.columns, r.fetchall()), scheduler=cluster.address, notify=notes.append)
        assert (found, not notes) == ((spread.sql(query).columns, rows(spread, query)), is_spread)


@pytest.mark.parametrize("is_shared", [True, False], ids=["shared", "shipped"])
def test_the_workers_compute_the_summaries(cluster, tmp_path, monkeypatch, is_shared):
    """With the user's own too, which no worker has compiled."""
    paths = [SAMPLES / "pytorch/ddp", *sorted((SAMPLES / "nightly").iterdir())[:2]]
    local = ingested(tmp_path, *paths)
    layout.create(store := DiskStore(tmp_path / "spread.wh"))
    (store.root / "queries").mkdir()
    (store.root / "queries/mine.sql").write_text(
        "-- storage: summary\nSELECT run, count(*) AS n FROM kernels GROUP BY run"
    )
    wanted = Options.checked(DeriveOptions(), None, None, None, False, False)
    with monkeypatch.context() as patch:
        patch.setattr(batch, "Build", None)  # this process cannot build a table
        patch.setattr(committing, "LEAST_SHARE", 0)
        report = pipeline.ingest(store, for_writing(store), paths, wanted, cluster_crew(cluster.address, is_shared))
        spread = tracewh.open(store.root)
        assert (report.ok, len(rows(spread, "SELECT DISTINCT batch FROM stored_traces")) > 1) == (True, True)
        counted = rows(spread, "SELECT run, n FROM mine ORDER BY run")
        totals = rows(spread, "SELECT run, sum(calls) FROM kernel_summary GROUP BY run ORDER BY run")
    assert counted == totals == rows(local, "SELECT run, count(*) FROM kernels GROUP BY run ORDER BY run")


@in_a_bucket
def test_an_ingest_into_a_bucket_equals_that_of_one_process(cluster, places, tmp_path, monkeypatch):
    paths = [SAMPLES / name for name in ("pytorch", "nsight-systems", "nsight-compute", "rocm")]
    local, place = ingested(tmp_path, *paths), places()
    built = [relation.name for relation in catalog.load().relations.values() if relation.is_built]
    expected = summaries(local, built)
    assert expected["findings"] and expected["finding_gains"]

    monkeypatch.setattr(batch, "Build", None)  # this process cannot build a table, now or when it is read
    monkeypatch.setattr(committing, "LEAST_SHARE", 0)
    cluster.proxy.requests.clear()
    assert place.open().ingest(*paths, scheduler=cluster.address).ok
    assert cluster.proxy.requests == []

    place.forget()
    assert rows(place.open(), EVERYTHING) == rows(local, EVERYTHING)
    assert summaries(place.open(), built) == expected
    spread = place.open().fetch(EVERYTHING, lambda result: result.fetchall(), scheduler=cluster.address)
    assert (spread, bool(cluster.proxy.requests)) == (rows(local, EVERYTHING), True)


@in_a_bucket
def test_ranks_that_come_later_join_their_run_in_a_bucket(cluster, places, tmp_path):
    ranks, place = sorted((SAMPLES / "pytorch/ddp").iterdir()), places()
    for some in (ranks[:2], ranks[2:]):
        assert place.open().ingest(some, run="ddp", scheduler=cluster.address).ok
    place.forget()
    names = ("findings", "stragglers", "step_summary", "critical_path")
    assert summaries(place.open(), names) == summaries(ingested(tmp_path, ranks, run="ddp"), names)
    assert place.open().verify().problems == []


def test_a_worker_that_is_killed_midway_costs_nothing(cluster, tmp_path):
    for number in range(60):
        write_job(tmp_path / "in" / str(number), Job(seed=number, noise=0.01))

    def kill_one(done, total, source):
        if done == 5:
            cluster.workers[0].kill()

    spread = tracewh.open(tmp_path / "spread.wh")
    assert len(spread.ingest(tmp_path / "in", scheduler=cluster.address, progress=kill_one).added) == 60
    assert cluster.workers[0].wait() < 0
    assert rows(spread, EVERYTHING) == rows(ingested(tmp_path, tmp_path / "in"), EVERYTHING)


def test_a_scheduler_that_does_not_answer(tmp_path):
    with socket.socket() as reserved:  # bound, so that nothing else can listen there
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        done = command("ingest", SAMPLES / "pytorch", "-w", tmp_path / "wh", "--scheduler", address)
    assert (done.returncode, done.stderr) == (
        1,
        f"tracewh: no Dask scheduler answers at {address}; check the address and that it is running\n",
    )
