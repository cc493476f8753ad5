"""What an export says beyond its timeline. Each test adds the rows that it needs to the sample, or to nothing."""

import json
import shutil
import sqlite3
import struct
from contextlib import closing

import pytest

from samples.nsight_systems import KERNEL, MAIN, NVTX, PID, PROCESS, RUNTIME, SYNC, Run
from support import CORPUS, SAMPLES, needs_corpus
from support.reading import faults, read_content, read_tables, yielded
from tracewh.errors import RefusedError

EXPORT = SAMPLES / "nsight-systems" / "train.sqlite"
RECORDS = "CUPTI_ACTIVITY_KIND_CUDA_EVENT"
MEMORY = "CUDA_GPU_MEMORY_USAGE_EVENTS"
NONE = 0xFFFFFFFF
GROUP = 0xFEDCBA9876543210
COMM, SIZE = "NCCL communicator ID", "Message size [bytes]"
COLLECTIVE = ("collective", "collective_bytes", "process_group", "group_size", "peer_rank")


@pytest.fixture
def changed(tmp_path):
    def changed(script, base=EXPORT):
        path = shutil.copyfile(base, tmp_path / "changed.sqlite")
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"PRAGMA synchronous = OFF; {script}")
        return path

    return changed


@pytest.fixture
def saved(tmp_path):
    def saved(run):
        run.describe()
        with closing(sqlite3.connect(tmp_path / "run.sqlite")) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            run.flush(database)
        return tmp_path / "run.sqlite"

    return saved


def pick(rows, *columns):
    """Of the rows that have the first column."""
    return [tuple(row.get(column) for column in columns) for row in rows if columns[0] in row]


def notes(path):
    (trace,) = read_tables(path)
    return {note["code"]: note for note in trace["diagnostics"]}


def test_every_table_may_have_a_version(changed):
    with closing(sqlite3.connect(f"{EXPORT.as_uri()}?immutable=1", uri=True)) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    script = "".join(f"ALTER TABLE {table} RENAME TO {table}_V{2 + len(table) % 9};" for table in tables)
    assert read_tables(changed(script)) == read_tables(EXPORT)


@pytest.mark.parametrize(("kept", "said"), [(0, {}), (5, {"table_versions": 1})])
def test_of_two_versions_the_longer_is_read(changed, kept, said):
    script = f"CREATE TABLE {KERNEL}_V2 AS SELECT * FROM {KERNEL}; DELETE FROM {KERNEL} WHERE rowid > {kept}"
    (trace,) = read_tables(changed(script))
    assert (len(trace["kernels"]), faults(trace)) == (24, {"graph_level": 3, **said})


@pytest.mark.parametrize(
    ("table", "code"),
    [
        ("VULKAN_WORKLOAD", "unknown_device_work"),
        ("DX12_WORKLOAD_V2", "unknown_device_work"),
        ("CUPTI_ACTIVITY_KIND_MEMCPY2", "unknown_device_work"),
        ("CUPTI_ACTIVITY_KIND_OPENACC_LAUNCH", "tables_not_read"),
    ],
)
def test_device_work_that_is_not_read_is_named(changed, table, code):
    found = notes(changed(f"CREATE TABLE {table} AS SELECT 1 AS start, 2 AS end; CREATE TABLE OPENGL_WORKLOAD (start)"))
    assert found.keys() & {"unknown_device_work", "tables_not_read"} == {code}
    assert found[code]["message"].endswith(f": {table.removesuffix('_V2')}")


def test_a_capture_of_graphics_alone_is_refused_by_name(saved, changed):
    script = f"DROP TABLE {NVTX}; CREATE TABLE OPENGL_WORKLOAD AS SELECT 1 AS start, 2 AS end"
    with pytest.raises(RefusedError, match="only GPU work that tracewh does not read: OPENGL_WORKLOAD"):
        read_tables(changed(script, saved(Run())))


@pytest.mark.parametrize(
    ("other_process", "of_device", "of_kernels"), [(16, (16, None), None), (32, (108, 85_094_825_984), 16)]
)
def test_a_process_under_mig_has_only_its_multiprocessors(changed, other_process, of_device, of_kernels):
    path = changed(f"""ALTER TABLE TARGET_INFO_CUDA_DEVICE ADD numMultiprocessors DEFAULT 16;
        INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (1, 0, {PID + 1}, {other_process})""")
    assert pick(yielded("devices", path), "sm_count", "memory_bytes") == [(108, 85_094_825_984), of_device]
    assert {row.get("sm_count") for row in yielded("timeline", path) if row["kind"] == "kernel"} == {of_kernels}


def test_a_kernel_in_a_green_context_has_only_its_multiprocessors(changed):
    path = changed(f"""ALTER TABLE TARGET_INFO_CUDA_CONTEXT_INFO ADD isGreenContext;
        ALTER TABLE TARGET_INFO_CUDA_CONTEXT_INFO ADD numMultiprocessors;
        INSERT INTO TARGET_INFO_CUDA_CONTEXT_INFO VALUES ({PID}, 0, 2, 1, 24), ({PID}, 0, 3, 1, NULL);
        UPDATE {KERNEL} SET greenContextId = rowid - 1 WHERE rowid IN (1, 3, 4);
        UPDATE {KERNEL} SET contextId = 2 WHERE rowid = 5""")
    kernels = [row.get("sm_count") for row in yielded("timeline", path) if row["kind"] == "kernel"]
    assert kernels[:6] == [None, None, 24, None, 24, None]
    assert notes(path)["sm_count_unknown"]["count"] == 1


@pytest.mark.parametrize("numbered", [False, True])
def test_a_wait_is_for_the_latest_record_of_its_event(saved, changed, numbered):
    """Calls count from 101. Every syncType is 2, as in some real exports."""
    run = Run()
    calls = [
        ("cudaStreamWaitEvent", 8, 1),  # before any record
        ("cudaEventRecord", 7, 1),
        ("cudaStreamWaitEvent", 8, 1),
        ("cudaEventRecord", 9, 1),
        ("cudaEventRecord", 7, 2),
        ("cudaEventQuery", NONE, 1),
        ("cudaEventSynchronize", NONE, 1),
        ("cudaStreamSynchronize", 7, NONE),
        ("cudaDeviceSynchronize", NONE, NONE),
    ]
    records = [f"({PROCESS + (1 << 24)}, 1, 5, 100, 1, 9)"]  # of another process
    for name, stream, event in calls:
        end = run.call(f"{name}_v3020")
        place = {"contextId": 1, "streamId": stream, "correlationId": run.correlation, "globalPid": PROCESS}
        if name == "cudaEventRecord":
            records.append(f"({PROCESS}, 1, {stream}, {run.correlation}, {event}, {len(records)})")
        else:
            run.add(SYNC, start=end - 900, end=end - 100, syncType=2, eventId=event, **place)
    script = f"""CREATE TABLE {RECORDS} (globalPid, contextId, streamId, correlationId, eventId, eventSyncId);
        INSERT INTO {RECORDS} VALUES {", ".join(records)}; ALTER TABLE {SYNC} ADD eventSyncId INTEGER;"""
    if numbered:
        script += f"UPDATE {SYNC} SET eventSyncId = CASE correlationId WHEN 103 THEN 1 WHEN 107 THEN 2 ELSE 0 END"
    path = changed(script, saved(run))
    columns = ("sync_action", "correlation_id", "device", "stream", "record_correlation_id", "record_stream")
    rows = sorted(yielded("timeline", path), key=lambda row: row["correlation_id"])
    assert pick(rows, *columns) == [
        ("stream_wait", 101, 1, 8, None, None),
        ("record", 102, 1, 7, None, None),
        ("stream_wait", 103, 1, 8, 102, 7),
        ("record", 104, 1, 9, None, None),
        ("record", 105, 1, 7, None, None),
        ("event_sync", 107, 1, None, 104, 9),
        ("stream_sync", 108, 1, 7, None, None),
        ("device_sync", 109, 1, None, None, None),
    ]
    assert [row["name"] for row in rows if row["kind"] == "sync"][-2:] == ["Stream sync", "Context sync"]
    assert notes(path)["record_not_captured"]["count"] == 1


@needs_corpus
def test_real_waits_hold_their_streams_back():
    rows = yielded("timeline", CORPUS / "nsys_sqlite" / "tensorrt-2024.6.sqlite.gz")
    work = {}
    for row in sorted((row for row in rows if row["kind"] in ("kernel", "transfer")), key=lambda r: r["start_ns"]):
        work.setdefault(row["stream"], []).append(row)
    waits = [row for row in rows if row.get("sync_action") == "stream_wait"]
    assert len(waits) == 822
    for wait in waits[::20]:
        before = [row for row in work[wait["record_stream"]] if row["correlation_id"] < wait["record_correlation_id"]]
        after = next(row for row in work[wait["stream"]] if row["correlation_id"] > wait["correlation_id"])
        assert before[-1]["start_ns"] + before[-1]["duration_ns"] <= after["start_ns"]


def test_allocations_are_on_the_threads_of_their_calls(changed):
    path = changed(f"""ALTER TABLE {MEMORY} ADD correlationId INTEGER DEFAULT 0;
        UPDATE {MEMORY} SET correlationId = (SELECT min(correlationId) FROM {RUNTIME} WHERE globalTid <> {MAIN})
        WHERE rowid < 3;
        UPDATE {MEMORY} SET memKind = 1 WHERE rowid = 2;
        INSERT INTO {MEMORY} VALUES (5, {PROCESS}, 0, 1, 7, 64, 4, 0, 101)""")
    assert pick(yielded("timeline", path), "address", "change_bytes", "device", "tid") == [
        (1 << 32, 64 << 20, 1, "4163"),
        (2 << 32, 16 << 20, None, "4163"),
        (1 << 32, -64 << 20, 1, None),
    ]
    assert [notes(path)[code]["count"] for code in ("managed_memory", "allocation_without_call")] == [1, 1]


def with_ranges(*ranges, gpus=1):
    """Each is a text, or a text and its payload."""
    run = Run()
    for given in ranges:
        text, payload = (given, None) if isinstance(given, str) else given
        start, run.host = run.host, run.host + 2000
        run.range(start, text=text, jsonText=payload and json.dumps(payload))
    for gpu in range(gpus):
        run.kernel(run.call("cuLaunchKernel"), "ncclDevKernel", 1000, 1, 32, 32, 0)
        run.rows[KERNEL][-1]["deviceId"] = gpu
    return run


def test_the_inputs_that_a_range_tells(saved):
    tensor = {"name": "", "type": "tensor", "shape": (8, 128), "dtype": "float16"}
    others = [{"type": "float", "value": 0.5}, {"type": "tuple", "value": (1, 1)}, {"type": "NoneType", "value": None}]
    expected = {
        "aten::mm, seq = 7, op_id = 9, sizes = [[8, 128], []], input_op_ids = [(3,0)]": (7, "[[8,128],[]]", None, None),
        "relu, stashed seq=3, sizes = [[4]]": (3, "[[4]]", None, None),
        "aten::cat, op_id = 9, sizes = [[8, 128], [8, 1": (None,) * 4,
        "batch, sizes = many": (None,) * 4,
        str({"mod": "torch", "op": "conv", "args": [tensor, *others]}): (
            None,
            "[[8,128],[],[],[]]",
            '["c10::Half","Scalar","ScalarList",""]',
            '["","0.5","[1, 1]",""]',
        ),
        str({"Module": "model.layers.0", "Inputs": [[2, 4096], [2]]}): (None, "[[2,4096],[2]]", None, None),
        "{'args': [print('no')]}": (None,) * 4,
        "{'args': [{'type': 'tensor', 'shape': 'wide'}]}": (None,) * 4,
    }
    rows = [row for row in yielded("timeline", saved(with_ranges(*expected))) if row["kind"] == "annotation"]
    found = pick(rows, "name", "sequence", "input_dims", "input_types", "input_values")
    assert {row[0]: row[1:] for row in found} == expected


def test_the_collectives_that_pytorch_names(saved):
    expected = {
        "nccl:all_reduce, op_id = 4, sizes = [[1024]]": ("all_reduce", None),
        "nccl:_all_gather_base": ("all_gather", None),
        "nccl:reduce_scatter_tensor_coalesced": ("reduce_scatter", None),
        "nccl:_reduce_oop": ("reduce", None),
        "nccl:recv 1<-0": ("recv", 0),
        "nccl:send 1->2, op_id = 5": ("send", 2),
    }
    rows = yielded("timeline", saved(with_ranges(*expected, "nccl:coalesced", "ncclCommCount")))
    assert pick(rows, "collective", "peer_rank") == list(expected.values())


def test_nccl_payloads_give_sizes_and_groups(saved):
    run = with_ranges(
        ("ncclAllReduce", {COMM: GROUP, SIZE: 1000}),
        ("ncclAllGather", {COMM: GROUP, SIZE: 1000}),
        ("ncclCommSplit", {COMM: 5, "Parent NCCL communicator ID": GROUP, "No. of ranks": 4}),
        ("ncclReduceScatter", {COMM: 5, SIZE: 1000}),
        ("ncclSend", {"Bytes": 64, "Peer rank": 3}),
        ("ncclCommDestroy", {COMM: GROUP, "No. of ranks": 4}),
    )
    path = saved(run)
    assert pick(yielded("timeline", path), *COLLECTIVE) == [
        ("all_reduce", 1000, hex(GROUP), 4, None),
        ("all_gather", 4000, hex(GROUP), 4, None),
        ("reduce_scatter", None, "0x5", None, None),
        ("send", 64, None, None, 3),
    ]
    assert notes(path)["collective_size_unknown"]["count"] == 1


def test_a_payload_as_bytes(saved, changed):
    """As nsys 2026.1 exports it with --include-blobs."""
    blob = struct.pack("<4Q", 1, 16777225, 24, 32) + struct.pack("<QQi4x", GROUP, 4096, 3)
    script = f"""ALTER TABLE {NVTX} ADD binaryData BLOB;
        UPDATE {NVTX} SET binaryData = x'{blob.hex()}' WHERE rowid = 1;
        UPDATE {NVTX} SET binaryData = x'{blob[:44].hex()}' WHERE rowid = 2;
        CREATE TABLE NVTX_PAYLOAD_SCHEMA_ENTRIES (domainId, schemaId, idx, type, name, offset);
        INSERT INTO NVTX_PAYLOAD_SCHEMA_ENTRIES VALUES (1, 16777225, 0, 18, '{COMM}', NULL),
            (1, 16777225, 1, 22, '{SIZE}', 8), (1, 16777225, 2, 5, 'Peer rank', 16)"""
    rows = yielded("timeline", changed(script, saved(with_ranges("ncclSend", "ncclRecv"))))
    assert pick(rows, *COLLECTIVE) == [("send", 4096, hex(GROUP), None, 3), ("recv", None, hex(GROUP), None, None)]


@pytest.mark.parametrize(
    ("members", "gpus", "expected"),
    [
        (["AllReduce"], 2, ("all_reduce", 100)),
        (["AllReduce", "AllReduce"], 1, ("all_reduce", 200)),
        (["AllReduce", "AllReduce"], 2, ("all_reduce", None)),  # perhaps one for each GPU
        (["Send", "Recv", "Send"], 1, (None, 200)),
        (["AllReduce", "Broadcast"], 1, (None, None)),
    ],
)
def test_the_end_of_a_batch_launches_its_collectives(saved, members, gpus, expected):
    calls = [(f"nccl{name}", {COMM: GROUP, SIZE: 100}) for name in members]
    run = with_ranges("ncclGroupStart", "ncclGroupStart", *calls, "ncclGroupEnd", "ncclGroupEnd", gpus=gpus)
    ends = [row for row in yielded("timeline", saved(run)) if row["name"] == "ncclGroupEnd"]
    found = pick(ends, "name", "collective", "collective_bytes", "process_group")
    assert [row[1:] for row in found] == [(None, None, None), (*expected, hex(GROUP))]


def test_an_extract_may_write_integers_as_floats():
    content = (SAMPLES / "nsight-systems" / "graph_extract.json").read_bytes()
    extract = json.loads(content)
    extract["activities"] = json.loads(json.dumps(extract["activities"]), parse_int=float)
    assert read_content(json.dumps(extract).encode()) == read_content(content)


@pytest.mark.parametrize(("setting", "is_advised"), [("false", True), ("true", False)])
def test_blobs_are_advised_only_for_an_export_that_was_made_without_them(saved, changed, setting, is_advised):
    script = f"INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_PARAM_INCLUDE_BLOBS', '{setting}')"
    note = notes(changed(script, saved(with_ranges("ncclAllReduce"))))["collective_size_unknown"]
    assert ("--include-blobs" in note["message"]) == is_advised
