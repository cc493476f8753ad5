"""SQLite exports and JSON extracts. Expected values follow from `tools/samples/nsight_systems.py`.

The sample has three steps. Each has a copy (80 µs), two layers of four kernels, a fill (2 µs) and a graph (100 µs).
"""

import gzip
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pyarrow.parquet as pq
import pytest

from samples.nsight_systems import KERNEL, MEMCPY, NVTX, RUNTIME, SECRET, SYSTEM_CLOCK_NS, grow
from support import SAMPLES, diagnostics, ingested, refusal, rows, value
from support.reading import faults, read_content, read_tables
from tracewh.errors import RefusedError
from tracewh.ingestors.nsys_export import reading
from tracewh.report.summary import headline

EXPORT = SAMPLES / "nsight-systems" / "train.sqlite"
EXTRACT = SAMPLES / "nsight-systems" / "graph_extract.json"
ORIGIN_NS = 1_767_225_600 * 10**9
# Each kernel takes 1 µs more per step, and 37 ns more in the second layer.
KERNEL_NS = [2 * 670_000 + 8 * 1000 * step + 4 * 37 for step in range(3)]
REPORT = b"NVIDIA Tegra Profiler Report 00000000-0000-4000-8000-000000004100"


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return ingested(tmp_path_factory.mktemp("nsys"), EXPORT)


@pytest.fixture(scope="module")
def clean():
    (trace,) = read_tables(EXPORT)
    return trace


@pytest.fixture
def changed(tmp_path):
    """A copy of the sample after this SQL."""

    def changed(script=""):
        path = shutil.copyfile(EXPORT, tmp_path / "train.sqlite")
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)
        return path

    return changed


@pytest.fixture
def read(changed):
    return lambda script: read_tables(changed(script))[0]


@pytest.fixture
def no_nsys(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("TRACEWH_NSYS", raising=False)


def distinct(table, *columns):
    return {tuple(row[column] for column in columns) for row in table}


def test_every_kind_of_event(clean):
    expected = {"kernel": 24, "transfer": 6, "graph": 3, "sync": 3, "runtime_call": 36, "annotation": 30, "other": 1}
    assert Counter(event["kind"] for event in clean["events"]) == {**expected, "instant": 3}
    assert distinct(clean["transfers"], "kind", "direction", "host_memory", "bytes") == {
        ("memcpy", "HtoD", "pinned", 2_000_000),
        ("memset", None, None, 4096),
    }
    assert len(clean["correlations"]) == 33
    assert distinct(clean["traces"], "format", "origin_ns") == {("nsys_sqlite", ORIGIN_NS)}


def test_launch_shape_and_physical_device(warehouse):
    query = "SELECT DISTINCT grid_x, block_x, registers, shared_bytes, device, stream FROM kernels WHERE name = ?"
    assert rows(warehouse, query, "ampere_sgemm_128x64_nt") == [(864, 128, 122, 12_544, 1, 7)]
    query = "SELECT name, arch, sm_count, max_threads_per_sm FROM devices WHERE device = 1"
    assert rows(warehouse, query) == [("NVIDIA A100-SXM4-80GB", "8.0", 108, 2048)]


def test_steps_come_from_nvtx_and_hold_the_work_of_every_thread(warehouse):
    assert rows(warehouse, "SELECT step, kernels, gpu_busy_ns FROM step_summary ORDER BY step") == [
        (step, 8, KERNEL_NS[step] + 182_000) for step in range(3)
    ]


def test_ranges_stand_in_for_operators(clean):
    operators = Counter(kernel["op_name"] for kernel in clean["kernels"])
    assert operators == dict.fromkeys(("aten::mm", "aten::gelu", "GeluBackward0", "MmBackward0"), 6)
    assert ("loader", "load batch") in distinct(clean["events"], "category", "name")


def test_graph_level_time_is_busy_and_its_kernels_are_said_to_be_missing(warehouse):
    assert value(warehouse, "SELECT sum(total_ns) FROM kernel_summary") == sum(KERNEL_NS)
    assert value(warehouse, "SELECT busy_ns FROM gpu_time") == sum(KERNEL_NS) + 3 * 182_000
    assert diagnostics(warehouse) == {"graph_level": 3, "allocation_without_call": 3}
    assert "--cuda-graph-trace=node" in value(warehouse, "SELECT message FROM diagnostics WHERE severity <> 'info'")
    assert "recorded without their kernels" in headline(warehouse.summary(value(warehouse, "SELECT run FROM runs")))


def test_at_node_level_a_launch_is_charged_once(changed, tmp_path):
    path = changed(f"""
        DROP TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
        DELETE FROM {KERNEL} WHERE rowid > 8;
        DELETE FROM {RUNTIME} WHERE correlationId > 102;
        UPDATE {KERNEL} SET graphNodeId = (5 << 32) + rowid, correlationId = 102;
        UPDATE {RUNTIME} SET nameId = (SELECT id FROM StringIds WHERE value LIKE 'cudaGraphLaunch%')
        WHERE correlationId = 102""")
    warehouse = ingested(tmp_path, path)
    query = "SELECT call_name, count(*), sum(call_ns) FROM launch_overhead WHERE kind = 'kernel' GROUP BY ALL"
    assert rows(warehouse, query) == [("cudaGraphLaunch", 8, 5000)]
    assert value(warehouse, "SELECT count(DISTINCT graph_node_id) FROM kernels") == 8
    assert not {"graph_level", "graph_not_recorded"} & diagnostics(warehouse).keys()


def test_counters(clean):
    def series(name):
        return [(row["value"], row["unit"], row["device"]) for row in clean["counters"] if row["name"] == name]

    assert series("SMs Active [Throughput %]") == [(share, "%", 1) for share in (0, 92, 88, 95, 90)]
    assert series("memory.allocated") == [(size << 20, "byte", 1) for size in (64, 80, 16)]


def test_memory_that_was_allocated_before_the_capture_has_no_level(read):
    trace = read("DELETE FROM CUDA_GPU_MEMORY_USAGE_EVENTS WHERE rowid = 1")
    changes = [(row["name"], row["value"] / 2**20) for row in trace["counters"] if row["unit"] == "byte"]
    assert changes == [("memory.change", 16), ("memory.change", -48)]


def test_the_environment_is_stored_from_none_of_its_three_places(changed, tmp_path):
    path = changed(f"""
        UPDATE OSRT_API SET nameId = (SELECT max(id) FROM StringIds);
        UPDATE PROCESSES SET name = 'python {SECRET}';
        INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ARGUMENT_0', '--key={SECRET}')""")
    with closing(sqlite3.connect(path)) as database:
        for table in ("TARGET_INFO_SYSTEM_ENV", "META_DATA_CAPTURE", "StringIds"):
            assert SECRET in str(database.execute(f"SELECT value FROM {table}").fetchall())
    ingested(tmp_path, path)
    files = [file for file in (tmp_path / "test.wh").rglob("*") if file.is_file()]
    stored = str([pq.ParquetFile(f).read().to_pylist() if f.suffix == ".parquet" else f.read_bytes() for f in files])
    assert "ampere_sgemm_128x64_nn" in stored
    assert "never-store-this" not in stored


def test_correlation_ids_are_per_process(read):
    trace = read(f"UPDATE {KERNEL} SET globalPid = globalPid + (1 << 24)")
    assert len(trace["correlations"]) == 33 - 24


def test_a_backtrace_twin_is_not_another_call(read, clean):
    trace = read(f"""INSERT INTO {RUNTIME} (start, end, eventClass, globalTid, correlationId, nameId)
        SELECT start, end, 67, globalTid, correlationId, nameId FROM {RUNTIME}""")
    assert trace["runtime_calls"] == clean["runtime_calls"]


@pytest.mark.parametrize("times", ["end = NULL", f"start = start + {SYSTEM_CLOCK_NS}, end = end + {SYSTEM_CLOCK_NS}"])
def test_an_unclosed_range_ends_with_the_trace(read, clean, times):
    trace = read(f"UPDATE {NVTX} SET {times} WHERE text = 'step 2'")
    (before,), (after,) = ([event for event in t["events"] if event["name"] == "step 2"] for t in (clean, trace))
    others = [event for event in clean["events"] if event is not before and event["kind"] != "instant"]
    last = max(event["start_ns"] + event["duration_ns"] for event in others)
    assert (after["start_ns"], after["start_ns"] + after["duration_ns"]) == (before["start_ns"], last)
    assert faults(trace)["unclosed_range"] == 1


def test_normalised_times_are_shifted_back(read, clean):
    trace = read(f"""UPDATE {KERNEL} SET start = start + {ORIGIN_NS}, end = end + {ORIGIN_NS};
        INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_CONFIG_TIME_SHIFT', '{ORIGIN_NS}');
        DROP TABLE {NVTX}""")
    assert distinct(trace["kernels"], "start_ns") == distinct(clean["kernels"], "start_ns")


def test_what_an_old_export_lacks_is_unknown(read):
    tables = ("TARGET_INFO_GPU", "TARGET_INFO_CUDA_DEVICE", "TARGET_INFO_SESSION_START_TIME", "META_DATA_EXPORT")
    trace = read("".join(f"DROP TABLE {t};" for t in tables) + f"ALTER TABLE {KERNEL} DROP COLUMN registersPerThread")
    assert distinct(trace["kernels"], "device", "registers") == {(0, None)}
    assert sum(kernel["duration_ns"] for kernel in trace["kernels"]) == sum(KERNEL_NS)
    assert trace["traces"][0]["origin_ns"] is None


def test_tables_that_are_not_read_are_named(read):
    trace = read("CREATE TABLE VULKAN_API (start INTEGER, end INTEGER); INSERT INTO VULKAN_API VALUES (1, 2)")
    assert any("VULKAN_API" in note["message"] for note in trace["diagnostics"])


def test_batches_of_any_size_give_the_same_trace(tmp_path, monkeypatch):
    grow(tmp_path / "grown.sqlite", 900, numbered=True)
    whole = read_tables(tmp_path / "grown.sqlite")
    monkeypatch.setattr(reading, "ROWS_AT_ONCE", 97)
    in_batches = read_tables(tmp_path / "grown.sqlite")
    for event in (*whole[0]["events"], *in_batches[0]["events"]):
        event["args"] = json.loads(event["args"] or "{}")
    assert len(whole[0]["kernels"]) == 2 * 48 * 4
    assert in_batches == whole


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("DROP TABLE StringIds", "lacks the table StringIds"),
        (f"ALTER TABLE {KERNEL} DROP COLUMN start", "lacks the column start"),
        (f"UPDATE {KERNEL} SET start = 'soon' WHERE rowid = 3", "wrong type"),
        (f"UPDATE {KERNEL} SET start = '1,2' WHERE rowid = 3", "wrong type"),
        (f"UPDATE {KERNEL} SET start = 1.5 WHERE rowid = 3", "wrong type"),
        (f"UPDATE {KERNEL} SET blockX = 1 << 40", "wrong type or size"),
        (f"UPDATE {MEMCPY} SET start = -9e18, end = 9e18", "beyond 64 bits"),
    ],
)
def test_a_damaged_export_is_refused_with_its_cause(read, script, cause):
    with pytest.raises(RefusedError, match=cause):
        read(script)


@pytest.mark.parametrize("kept", [100, 512 * 10, -512, -1])
def test_a_cut_off_export_is_refused(kept):
    with pytest.raises(RefusedError, match="damaged or cut off"):
        read_content(EXPORT.read_bytes()[:kept])


@pytest.mark.parametrize(("table", "cause"), [("bookmarks", "SQLite"), ("StringIds", "holds no CUDA, NVTX")])
def test_a_foreign_or_empty_database_is_refused(tmp_path, table, cause):
    with closing(sqlite3.connect(tmp_path / "other.sqlite")) as database:
        database.execute(f"CREATE TABLE {table} (id INTEGER, value TEXT)")
    assert cause in refusal(tmp_path, tmp_path / "other.sqlite")


def test_an_export_is_left_as_it_was(changed, tmp_path):
    path = changed("PRAGMA journal_mode = WAL")
    before = path.read_bytes()
    read_tables(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_without_nsys_the_message_gives_the_command(tmp_path, no_nsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my run.nsys-rep").write_bytes(REPORT)
    cause = refusal(tmp_path, "my run.nsys-rep")
    assert cause.endswith(f"nsys export --type sqlite --output '{tmp_path}/my run.sqlite' '{tmp_path}/my run.nsys-rep'")
    assert "TRACEWH_NSYS" in cause


@pytest.mark.parametrize(("name", "pack"), [("train.sqlite", bytes), ("train.sqlite.gz", gzip.compress)])
def test_a_report_beside_its_export_is_one_capture(tmp_path, no_nsys, name, pack):
    (tmp_path / name).write_bytes(pack(EXPORT.read_bytes()))
    (tmp_path / "train.nsys-rep").write_bytes(REPORT)
    assert [len(trace["kernels"]) for trace in read_tables(tmp_path)] == [24]


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE META_DATA_CAPTURE SET value = replace(value, '4100', '4099')",
        "INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_PARAM_TIMES_TO_EXPORT', '1s/2s')",
    ],
    ids=["of an earlier report", "filtered"],
)
def test_another_export_does_not_stand_for_the_report(changed, tmp_path, no_nsys, script):
    changed(script)
    (tmp_path / "train.nsys-rep").write_bytes(REPORT)
    with pytest.raises(RefusedError, match="only nsys can read it"):
        read_tables(tmp_path)


def test_a_second_export_of_one_capture_adds_nothing(changed, tmp_path):
    warehouse = ingested(tmp_path, EXPORT)
    again = warehouse.ingest(changed("UPDATE META_DATA_EXPORT SET value = '9'"), jobs=1)
    assert (len(again.added), len(again.skipped)) == (0, 1)


def test_an_extract_keeps_nodes_of_one_name_apart(tmp_path):
    warehouse = ingested(tmp_path, EXTRACT)
    query = "SELECT name, count(*), median(duration_ns) FROM kernels GROUP BY name, graph_node_id ORDER BY 3"
    assert rows(warehouse, query) == [("fused", 4, 3048), ("fused", 4, 7048), ("ampere_sgemm_128x64_nn", 4, 40_048)]
    assert value(warehouse, "SELECT format FROM traces") == "nsys_json"


def test_an_extract_stores_only_the_strings_of_its_rows():
    extract = json.loads(EXTRACT.read_text())
    extract["string_ids"] |= {"90": SECRET, "91": None}
    (trace,) = read_content(json.dumps(extract).encode())
    assert {row["value"] for row in trace["strings"]} == {"fused", "ampere_sgemm_128x64_nn"}


@pytest.mark.parametrize("change", [lambda text: text[:3000], lambda text: text * 2], ids=["cut off", "two joined"])
def test_a_damaged_extract_is_refused(change):
    with pytest.raises(RefusedError, match="extract is damaged or cut off"):
        read_content(change(EXTRACT.read_bytes()))
