"""A warehouse in a bucket, on servers that these tests start."""

import itertools
import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import tracewh
from samples.simulate import Job
from support import command, rows, s3, value
from support.jobs import night, of_jobs, write_kernels
from tracewh import objects
from tracewh.objects import Objects, at_once
from tracewh.store import cache as cache_module
from tracewh.store import in_bucket

pytest.importorskip("obstore")
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    jobs = {f"n{n}": Job(speed=1.2 if n >= 6 else 1, noise=0.002, seed=n, time=night(n)) for n in range(9)}
    return of_jobs(tmp_path_factory.mktemp("local"), **jobs)


@pytest.fixture(scope="module")
def server():
    pytest.importorskip("moto")
    with s3.moto() as port:
        yield port


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Empties the cache, as on a bare runner."""

    def emptied():
        folder = tmp_path / f"cache{next(NUMBERS)}"
        monkeypatch.setattr(cache_module, "cache_folder", lambda: folder)
        return folder

    emptied()
    return emptied


def use(monkeypatch, port):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, setting in s3.environment(port).items():
        monkeypatch.setenv(name, setting)


@pytest.fixture
def proxy(server, monkeypatch, cache):
    with s3.Proxy(server) as running:
        use(monkeypatch, running.port)
        yield running


@pytest.fixture
def url(proxy):
    return f"s3://{s3.BUCKET}/wh{next(NUMBERS)}"


@pytest.fixture
def filled(local, url, cache, proxy):
    local.copy(url)
    cache()
    proxy.requests.clear()
    return tracewh.open(url)


def test_the_gate_on_a_bare_runner_fetches_no_events_and_needs_no_right_to_write(filled, proxy):
    proxy.spoil = lambda method, path: None if method in ("GET", "HEAD") else 403
    assert (filled.check("n6").verdict, [change.run for change in filled.trend()]) == ("regression", ["n6"])
    assert [path for _, path in proxy.requests if "traces" in path] == []
    assert len(proxy.requests) < 20
    assert value(filled, "SELECT count(*) FROM kernels WHERE run = 'n3'") == 48
    assert len([path for _, path in proxy.requests if "traces" in path]) == 1
    with pytest.raises(tracewh.TracewhError, match="access is denied"):
        filled.label("n3", {"a": "b"})


def test_ingest_from_a_bucket_fetches_nothing_twice(url, proxy, cache, tmp_path):
    source = Objects(f"{url}-in")
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.write(write_kernels(tmp_path / "b.json", 2), "b.json")
    for name, content in {
        "a.json": write_kernels(tmp_path / "a.json", 1),
        "two.zip": tmp_path / "two.zip",
        "notes.txt": b"hello",
    }.items():
        source.put(name, content)
    report = tracewh.open(url).ingest(source.url, jobs=1)
    assert sorted(added.source for added in report.added) == [f"{source.url}/a.json", f"{source.url}/two.zip/b.json"]
    cache(), proxy.requests.clear()
    again = tracewh.open(url).ingest(source.url, jobs=1)
    assert (len(again.skipped), [path for method, path in proxy.requests if method == "GET" and "-in/" in path]) == (
        2,
        [],
    )
    assert tracewh.open(url).verify().ok


def test_faults_on_the_way_lose_and_double_nothing(local, url, proxy):
    faults, commits = itertools.cycle([None, None, 503, None, "drop", None, None]), set()

    def spoil(method, path):
        if method == "PUT" and "/log/" in path and path not in commits:
            commits.add(path)
            return "lose"
        return next(faults)

    proxy.spoil = spoil
    assert local.copy(url).traces == 9
    commits = [file for file in Objects(url).listed("log") if file.name.endswith(".parquet")]
    assert (len(commits), value(tracewh.open(url), "SELECT count(*) FROM kernels")) == (2, 9 * 48)


def test_a_writer_that_is_cut_off_at_any_request_leaves_whole_runs_and_can_go_on(local, url, proxy, cache, monkeypatch):
    monkeypatch.setitem(objects.RETRIES, "max_retries", 0)
    local.label("n0", {"part": "first"})
    seen = set()

    def cut_at_a_new_kind(method, path):
        kind = method, path.partition("?")[0].rstrip("0123456789.parquet").split("/")[3:4], "log" in path
        is_new = repr(kind) not in seen
        seen.add(repr(kind))
        state["is_cut"] |= is_new
        return "lose" if is_new else "drop" if state["is_cut"] else None

    while True:
        state, proxy.spoil = {"is_cut": False}, cut_at_a_new_kind
        try:
            cache(), local.copy(url, where={"part": "first"})
            break
        except tracewh.TracewhError:
            proxy.spoil = lambda method, path: None
            if Objects(url).described("tracewh.json"):
                assert value(tracewh.open(url), "SELECT count(*) FROM kernels") in (0, 48)
    proxy.spoil = lambda method, path: None
    assert (len(seen) > 6, value(tracewh.open(url), "SELECT count(*) FROM kernels")) == (True, 48)


def test_a_store_that_ignores_the_condition_is_refused(local, url, proxy):
    proxy.spoil = lambda method, path: "unconditional"
    with pytest.raises(tracewh.TracewhError, match="ignores conditional puts"):
        local.copy(url)
    assert Objects(url).described("tracewh.json") is None


def test_prune_frees_the_bucket_while_a_reader_starts_again(filled, url, proxy, cache, monkeypatch):
    other, orphan = tracewh.open(url), "traces/00/0000-1/events.parquet"
    Objects(url).put("staging/killed/placed", b"traces/00/0000-1")
    Objects(url).put(orphan, b"left by a killed writer")

    def remove_first(method, path):
        if "kernels.parquet" in path and proxy.spoil is remove_first:
            proxy.spoil = lambda method, path: None
            other.remove("n0")

    proxy.spoil = remove_first
    assert value(filled, "SELECT count(DISTINCT run) FROM kernels") in (8, 9)
    assert Objects(url).described(orphan)
    monkeypatch.setattr(in_bucket, "ABANDONED_SECONDS", -10)
    assert filled.prune(night(7)).runs == [f"n{n}" for n in range(1, 7)]
    assert len({file.name.rpartition("/")[0] for file in Objects(url).listed("traces")}) == 2
    cache()
    assert tracewh.open(url).diff("n1", "n8").verdict == "slower"


def test_the_cache_is_bounded(filled, monkeypatch):
    monkeypatch.setenv("TRACEWH_CACHE_GB", "0.00003")
    assert value(filled, "SELECT count(*) FROM events") == len(rows(filled, "FROM events")) > 1000
    assert sum(file.stat().st_size for file in filled.path.rglob("*.parquet")) <= 30_000


@pytest.mark.skipif(not shutil.which("duckdb", path=os.path.dirname(sys.executable)), reason="no duckdb shell")
def test_the_stock_shell(filled, tmp_path):
    (tmp_path / "cache").mkdir()
    query = "SELECT count(*), (SELECT count(*) > 0 FROM critical_path) FROM kernels;"
    done = command("shell", "-w", filled.location, "--format", "csv", stdin=query)
    shutil.rmtree(in_bucket.BucketStore(filled.location).root, ignore_errors=True)
    assert done.stdout.split()[-1] == f"{9 * 48},true", done.stderr


def test_a_listing_of_more_than_a_page(url, server, monkeypatch):
    use(monkeypatch, server)
    many = Objects(url)
    at_once(lambda number: many.put(f"log/{number}", b""), range(1005))
    assert len(many.listed("log")) == 1005


@pytest.mark.parametrize("name", ["ftp://host/wh", "s3://", "s3://key:secret@team/wh"])
def test_other_urls_are_refused_and_make_no_folder(name, tmp_path):
    done = command("ingest", write_kernels(tmp_path / "a.json", 1), "-w", name, cwd=tmp_path)
    assert (done.returncode, "secret" in done.stderr, os.listdir(tmp_path)) == (2, False, ["a.json"])


def test_a_missing_bucket_and_a_dead_endpoint_are_named(proxy, monkeypatch):
    with pytest.raises(tracewh.TracewhError, match="no such bucket"):
        tracewh.open("s3://absent/wh")
    monkeypatch.setitem(objects.RETRIES, "max_retries", 1)
    use(monkeypatch, s3.free_ports(1)[0])
    with pytest.raises(tracewh.TracewhError, match="cannot be reached"):
        tracewh.open("s3://team/wh")


@pytest.mark.skipif(not s3.WEED, reason="no SeaweedFS")
def test_eight_writers_and_wrong_credentials_on_a_real_server(local, tmp_path, monkeypatch, cache):
    (tmp_path / "weed").mkdir()
    with s3.seaweed(tmp_path / "weed") as port:
        use(monkeypatch, port)
        url = f"s3://{s3.BUCKET}/wh"
        local.copy(url)
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda n: tracewh.open(url).label(f"n{n}", {"writer": n}), range(8)))
        assert value(tracewh.open(url), "SELECT count(*) FROM labels WHERE key = 'writer'") == 8
        wrong = os.environ | {"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"}
        done = subprocess.run(
            [sys.executable, "-m", "tracewh", "runs", "-w", url], env=wrong, capture_output=True, text=True
        )
        assert (done.returncode, "credentials are wrong" in done.stderr) == (1, True)
        assert s3.KEY not in done.stderr and "a-wrong-secret" not in done.stderr
