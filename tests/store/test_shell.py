"""The stock duckdb shell. TRACEWH_OLD_DUCKDB may name the program of an older release, to test that too."""

import functools
import json
import os
import shutil
import subprocess
import sys

import pytest

import tracewh
from support import SAMPLES, command, command_json, ingested
from support.jobs import write_kernels
from support.state import batch_of, folder_of
from support.views import CATALOG

SHELLS = [shutil.which("duckdb", path=os.path.dirname(sys.executable)), os.environ.get("TRACEWH_OLD_DUCKDB")]
pytestmark = pytest.mark.parametrize("shell", [shell for shell in SHELLS if shell])


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    return ingested(folder, write_kernels(folder / "a.json", 5))


@pytest.fixture
def warehouse(small, tmp_path):
    return tracewh.open(shutil.copytree(small.path, tmp_path / "test.wh"))


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    paths = (SAMPLES / name for name in ("pytorch", "nsight-compute", "pytorch-tables"))
    return ingested(tmp_path_factory.mktemp("samples"), *paths)


def ask(shell, database, query, cwd="/"):
    done = subprocess.run(
        [shell, "-readonly", "-csv", "-noheader", database], input=query, capture_output=True, text=True, cwd=cwd
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_from_any_folder_and_after_a_move(shell, warehouse, tmp_path):
    # DuckDB 1.4 forgets what follows a question mark.
    moved = warehouse.path.rename(tmp_path / ("it's [moved?] *" if shell == SHELLS[0] else "it's [moved] *"))
    query = "SELECT sum(duration_ns) FROM kernels; SELECT total_ns FROM kernel_summary;"
    for cwd, database in (("/", moved), (moved, "."), (tmp_path, moved.name)):
        assert ask(shell, os.path.join(database, "warehouse.duckdb"), query, cwd) == ["5000", "5000"]


def test_every_view_gives_the_rows_that_tracewh_sees(shell, samples):
    """Each is kept for those that build on it, as planning them all from their files would take minutes."""
    names = [relation.name for relation in CATALOG.relations.values() if relation.kind != "macro"]
    kept = "".join(f"CREATE TEMP TABLE {name} AS FROM warehouse.{name};" for name in names)
    sources = [*names, "diff_kernels('ddp', 'decode')", "diff_calls('ddp', 'decode')"]
    query = "SELECT " + ", ".join(f"(SELECT count(*) FROM {source})" for source in sources)
    assert ask(shell, samples.database(), kept + query) == [
        counts(samples, kept.replace("TABLE", "TABLE IF NOT EXISTS") + query)
    ]


@functools.cache
def counts(warehouse, script):
    return ",".join(map(str, warehouse.read(lambda connection: connection.execute(script).fetchone())))


def test_everything_is_described(shell, small):
    database = small.database()
    for listing, name in (("duckdb_views()", "view_name"), ("duckdb_columns()", "table_name")):
        public = f"database_name = 'warehouse' AND NOT internal AND {name}[1] <> '_'"
        query = f"SELECT count(*), count(comment) FROM {listing} WHERE {public};"
        everything, described = ask(shell, database, query)[0].split(",")
        assert int(everything) == int(described) > 70


def test_an_open_shell_blocks_nothing_and_sees_new_traces(shell, warehouse, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([shell, "-bail", "-json", warehouse.database()], **pipes) as process:

        def total():
            print("SELECT sum(duration_ns)::INTEGER AS ns FROM kernels;", file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        assert total() == [{"ns": 5000}]
        tracewh.open(warehouse.path).ingest(write_kernels(tmp_path / "b.json", 7))
        assert command_json("sql", "SELECT count(*) AS n FROM runs", "-w", warehouse.path) == [{"n": 2}]
        assert (
            command("shell", "--format", "csv", "-w", warehouse.path, stdin="SELECT count(*) FROM runs;").stdout[-2]
            == "2"
        )
        assert total() == [{"ns": 12000}]
        warehouse.refresh()
        assert total() == [{"ns": 12000}]


def test_two_shells_at_once_read_only_their_runs(shell, warehouse, tmp_path):
    if shell != SHELLS[0]:
        pytest.skip("DuckDB 1.4 opens the files of all runs")
    warehouse.ingest(write_kernels(tmp_path / "b.json", 7))
    for file in [*folder_of(warehouse, "b").glob("*.parquet"), *batch_of(warehouse, "b").glob("*.parquet")]:
        file.write_bytes(b"not to be read")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([shell, "-bail", "-readonly", "-list", "-noheader", warehouse.database()], **pipes) as first:
        print("SELECT count(*) FROM runs;", file=first.stdin, flush=True)
        assert first.stdout.readline() == "2\n"
        queries = [f"SELECT count(*) FROM {view} WHERE run = 'a';" for view in ("kernels", "step_summary", "findings")]
        assert ask(shell, warehouse.database(), " ".join(queries)) == ["1", "1", "1"]  # the finding is top_kernel
