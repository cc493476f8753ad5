"""What ROCm's profilers say beyond their timelines, in each format that holds it."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from samples import rpd
from samples.rocm import GPU_NODE, HIP, MARKER
from support import CORPUS, SAMPLES, needs_corpus
from support.reading import faults, read_content, read_tables, yielded

ROCM = SAMPLES / "rocm"
SECRET = "never-store-this"
COLLECTIVE = ("collective", "collective_bytes", "process_group", "group_size", "peer_rank")
LATE_NS = 10**14
"""After all that a job of the samples does."""


def pick(rows, *columns):
    """Of the rows that have the first column."""
    return [tuple(row.get(column) for column in columns) for row in rows if columns[0] in row]


def run_script(path, script):
    """@ stands for the suffix of rocpd's tables."""
    with closing(sqlite3.connect(path)) as database:
        names = database.execute("SELECT name FROM sqlite_master WHERE name GLOB 'rocpd_string_*'").fetchall()
        suffix = names[0][0].removeprefix("rocpd_string") if names else ""
        database.executescript("PRAGMA synchronous = OFF;" + script.replace("@", suffix))
    return path


def changed_rocpd(folder, script):
    return run_script(shutil.copy(ROCM / "train_results.db", folder), script)


def changed_json(folder, change):
    document = json.loads((ROCM / "finetune_results.json").read_text())
    change(document["rocprofiler-sdk-tool"][0])
    (folder / "changed.json").write_text(json.dumps(document))
    return folder / "changed.json"


def add_record(entry, section, domain, name, number, **fields):
    entry["strings"]["buffer_records"].append({"kind": domain, "operations": [name]})
    ids = {"kind": len(entry["strings"]["buffer_records"]) - 1, "operation": 0, "correlation_id": {"internal": number}}
    times = {"start_timestamp": LATE_NS + 10 * number, "end_timestamp": LATE_NS + 10 * number + 5}
    # Records are not in the order of their times.
    entry["buffer_records"].setdefault(section, []).insert(0, {**ids, **times, "thread_id": 4200, **fields})


def calls_in_json(folder, calls):
    """The calls get the ids from 1000 on. The first kernel's launch names the stream 0xa0."""

    def change(entry):
        entry["buffer_records"]["hip_api"][1]["args"] = [{"name": "stream", "value": "0xa0"}]
        for number, (domain, name, args) in enumerate(calls, 1000):
            listed = [{"name": key, "value": value} for key, value in args.items()]
            add_record(entry, "marker_api" if domain == MARKER else "hip_api", domain, name, number, args=listed)

    return changed_json(folder, change)


def calls_in_rocpd(folder, calls):
    script = (
        "INSERT INTO rocpd_arg@ SELECT NULL, min(id), 0, '', 'stream', '0xa0' FROM rocpd_event@ WHERE stack_id = 3;"
    )
    for number, (domain, name, args) in enumerate(calls, 1000):
        start = LATE_NS + 10 * number
        script += f"""INSERT INTO rocpd_string@ VALUES ({number}, '{domain}'), (-{number}, '{name}');
            INSERT INTO rocpd_event@ VALUES ({number}, {number}, {number}, 0, 0, '{{}}');
            INSERT INTO rocpd_region@ VALUES (-{number}, 1, 1, {start}, {start + 5}, -{number}, {number});"""
        script += "".join(f"INSERT INTO rocpd_arg@ VALUES (NULL, {number}, 0, '', '{k}', '{args[k]}');" for k in args)
    return changed_rocpd(folder, script)


def calls_in_rpd(folder, calls):
    database = rpd.Database(3)
    launch = database.call("hipLaunchKernel", 0, 5, shape=(64, 1, 1, 64, 1, 1, 0))
    database.operation(launch, "KernelExecution", "k", 5, 9, gpu=0, queue=1)
    for number, (domain, name, args) in enumerate(calls, 1000):
        function, printed = ("UserMarker", name) if domain == MARKER else (name, json.dumps(args))
        database.call(function, 10 * number, 10 * number + 5, printed)
    script = "ALTER TABLE rocpd_kernelapi ADD stream DEFAULT '0xa0'; UPDATE rocpd_api SET id = id - (1 << 32) + 998"
    return run_script(database.save(folder / "trace.rpd"), f"{script} WHERE id <> {launch}")


@pytest.fixture(params=[calls_in_json, calls_in_rocpd, calls_in_rpd])
def with_calls(request, tmp_path):
    """The rows of these calls, in order."""

    def with_calls(*calls):
        rows = yielded("timeline", request.param(tmp_path, calls))
        return sorted(rows, key=lambda row: row["start_ns"])[-len(calls) :]

    return with_calls


def test_waits_find_their_records_and_streams(with_calls):
    rows = with_calls(
        (HIP, "hipEventSynchronize", {"event": "0xe1"}),
        (HIP, "hipEventRecord", {"event": "0xe1", "stream": "0xa0"}),
        (HIP, "hipStreamWaitEvent", {"stream": "0xb0", "event": "0xe1"}),
        (HIP, "hipEventRecordWithFlags", {"event": "0xe1", "stream": "0xb0"}),
        (HIP, "hipStreamWaitEvent_spt", {"stream": "0xa0", "event": "0xe1"}),
        (HIP, "hipEventQuery", {"event": "0xe1"}),
        (MARKER, "hipDeviceSynchronize", {}),
        (HIP, "hipDeviceSynchronize", {}),
    )
    assert pick(rows, "sync_action", "device", "stream", "record_correlation_id", "record_stream") == [
        ("event_sync", None, None, None, None),
        ("record", 0, 1, None, None),
        ("stream_wait", None, None, 1001, 1),  # no work shows where 0xb0 is
        ("record", None, None, None, None),
        ("stream_wait", 0, 1, 1003, None),
        ("device_sync", None, None, None, None),
    ]


def test_a_communicators_address_is_no_group(with_calls):
    """Only the id that it was made with is equal on all ranks. Type 7 has four bytes, and type 9 two."""
    rows = with_calls(
        ("RCCL_API", "ncclAllReduce", {}),
        ("RCCL_API_EXT", "ncclAllReduce", {"count": "100", "datatype": "7", "comm": "0xc1"}),
        ("RCCL_API_EXT", "ncclCommInitRankConfig", {"comm": "0xc2", "nranks": "8", "commId": "0x77"}),
        ("RCCL_API_EXT", "ncclCommInitRank", {"newcomm": "0xc3", "nranks": "8", "commId": "0x77"}),
        ("RCCL_API_EXT", "ncclAllGather", {"sendcount": "100", "datatype": "9", "comm": "0xc2"}),
        ("RCCL_API_EXT", "ncclSend", {"count": "1", "datatype": "9", "peer": "5", "comm": "0xc3"}),
        ("RCCL_API_EXT", "ncclCommDestroy", {"comm": "0xc2"}),
        ("RCCL_API_EXT", "ncclAllGather", {"sendcount": "100", "datatype": "9", "comm": "0xc2"}),
    )
    group = rows[4]["process_group"]
    assert pick(rows, *COLLECTIVE) == [
        ("all_reduce", None, None, None, None),
        ("all_reduce", 400, None, None, None),
        ("all_gather", 1600, group, 8, None),
        ("send", 2, group, 8, 5),
        ("all_gather", None, None, None, None),
    ]


def test_what_roctx_ranges_tell(with_calls):
    operator, collective = with_calls(
        (MARKER, "aten::mm, seq = 7, op_id = 9, sizes = [[8, 128], []], input_op_ids = [(3,0)]", {}),
        (MARKER, "{RCCL_AllReduce: NCCL communicator ID: 26, Message size [bytes]: 512, Reduction operation: Sum}", {}),
    )
    assert pick([operator], "sequence", "input_dims") == [(7, "[[8,128],[]]")]
    assert pick([collective], *COLLECTIVE) == [("all_reduce", 512, "0x1a", None, None)]


@pytest.mark.parametrize("text", ["aten::mm", "aten::mm, seq = 3, op_id = 4, sizes = [[2, 3]], input_op_ids = []"])
def test_rpd_operators_that_autograd_has_taken_apart(tmp_path, text):
    """Older versions of rocpd.autograd cut the marker's text, and newer ones leave it."""
    database = rpd.Database()
    marker = database.call("UserMarker", 0, 9, text)
    script = f"CREATE TABLE ext_autogradapi AS SELECT {marker} AS api_ptr_id, 3 AS seq, '[[2, 3]]' AS sizes"
    rows = yielded("timeline", run_script(database.save(tmp_path / "trace.rpd"), script))
    assert pick(rows, "kind", "name", "sequence", "input_dims") == [("operator", "aten::mm", 3, "[[2,3]]")]


# The operation, the node, the size and the address.
ALLOCATIONS = [
    ("ALLOCATE", GPU_NODE, 4096, 0x7F00),
    ("ALLOCATE", 0, 64, 0x7E00),
    ("FREE", None, 0, 0x7F00),
    ("FREE", None, 0, 0x7F00),
    ("ALLOCATE", GPU_NODE, 1 << 50, 0),  # it failed
]


def allocations_in_json(folder):
    def change(entry):
        for number, (operation, node, size, address) in enumerate(ALLOCATIONS):
            agent = {"handle": 0 if node is None else 9000 + node}
            fields = {"agent_id": agent, "allocation_size": size, "address": f"0x{address:016x}"}
            name = f"MEMORY_ALLOCATION_{operation}"
            add_record(entry, "memory_allocation", "MEMORY_ALLOCATION", name, number, **fields)

    return changed_json(folder, change)


def allocations_in_rocpd(folder):
    rows = (
        f"({at}, {at + 1}, '{operation[:5]}', 'REAL', {'NULL' if node is None else node + 1}, {size}, {address})"
        for at, (operation, node, size, address) in enumerate(ALLOCATIONS, LATE_NS)
    )
    script = "CREATE TABLE rocpd_memory_allocate@ (start, end, type, level, agent_id, size, address);"
    return changed_rocpd(folder, f"{script} INSERT INTO rocpd_memory_allocate@ VALUES {', '.join(rows)}")


def allocations_in_csv(folder):
    lines = ["Kind,Operation,Agent_Id,Allocation_Size,Address,Correlation_Id,Start_Timestamp,End_Timestamp\n"]
    for at, (operation, node, size, address) in enumerate(ALLOCATIONS, LATE_NS):
        agent = "" if node is None else f"Agent {node}"
        lines.append(f"MEMORY_ALLOCATION,MEMORY_ALLOCATION_{operation},{agent},{size},{address:#x},9,{at},{at + 1}\n")
    (folder / "4300_memory_allocation_trace.csv").write_text("".join(lines))
    shutil.copy(ROCM / "trace" / "4300_agent_info.csv", folder)
    return folder


@pytest.mark.parametrize("write", [allocations_in_json, allocations_in_rocpd, allocations_in_csv])
def test_a_free_has_the_size_and_device_of_its_allocation(tmp_path, write):
    rows = sorted(yielded("timeline", write(tmp_path)), key=lambda row: row["start_ns"])
    expected = [(0x7F00, 4096, 0), (0x7E00, 64, None), (0x7F00, -4096, 0), (0x7F00, None, None)]
    assert pick(rows, "address", "change_bytes", "device") == expected


def test_without_agents_host_memory_is_not_taken_for_a_gpus(tmp_path):
    (allocations_in_csv(tmp_path) / "4300_agent_info.csv").unlink()
    assert pick(yielded("timeline", tmp_path), "address") == []


def test_a_copy_to_the_host_is_on_its_gpu(tmp_path):
    def change(entry):
        entry["strings"]["buffer_records"][3]["operations"][1] = "MEMORY_COPY_DEVICE_TO_HOST"
        entry["agents"][GPU_NODE]["gpu_index"] = 3
        for copy in entry["buffer_records"]["memory_copy"]:
            copy["src_agent_id"], copy["dst_agent_id"] = copy["dst_agent_id"], copy["src_agent_id"]

    script = """UPDATE rocpd_memory_copy@ SET src_agent_id = dst_agent_id, dst_agent_id = src_agent_id;
        UPDATE rocpd_string@ SET string = replace(string, 'HOST_TO_DEVICE', 'DEVICE_TO_HOST');
        UPDATE rocpd_info_agent@ SET type_index = 3 WHERE type = 'GPU'"""
    table = (ROCM / "trace" / "4300_memory_copy_trace.csv").read_text().replace("HOST_TO_DEVICE", "DEVICE_TO_HOST")
    (tmp_path / "copies.csv").write_text(table.replace('"Agent 0","Agent 2"', '"Agent 3","Agent 0"'))
    for path in (changed_json(tmp_path, change), changed_rocpd(tmp_path, script), tmp_path / "copies.csv"):
        assert set(pick(yielded("timeline", path), "direction", "device")) == {("DtoH", 3)}


def test_v1_copies_of_hsa_are_on_the_only_gpu():
    content = (ROCM / "rocprof_v1_hip_trace.json").read_text().replace("CopyHostToDevice", "async-copy")
    (trace,) = read_content(content.replace(f'"dev-id":"{GPU_NODE}",', "").encode())
    assert {copy["device"] for copy in trace["transfers"]} == {GPU_NODE}
    assert "copy_device_inferred" in {note["code"] for note in trace["diagnostics"]}


def test_rpd_copies_are_on_the_gpu_of_their_stream_or_process(tmp_path):
    database, script = rpd.Database(3), "ALTER TABLE rocpd_kernelapi ADD stream;"
    script += "".join(f"ALTER TABLE rocpd_copyapi ADD {name};" for name in ("stream", "srcDevice", "dstDevice"))
    for pid, stream, gpu in ((1, "0x0", 3), (2, "0x0", 4), (2, "0xa0", 5), (3, "0x0", 6)):
        call = database.call("hipLaunchKernel", 0, 5, pid=pid, shape=(64, 1, 1, 64, 1, 1, 0))
        database.operation(call, "KernelExecution", "k", 5, 9, gpu=gpu)
        script += f"UPDATE rocpd_kernelapi SET stream = '{stream}' WHERE api_ptr_id = {call};"
    for pid, stream, node in ((1, "0x0", 5), (2, "0xa0", 7), (2, "0x0", 6), (3, "0x0", 8), (3, "0x0", 9)):
        call = database.call("hipMemcpyAsync", 10, 15, pid=pid, size=4)
        database.operation(call, "MEMORY_COPY_DEVICE_TO_HOST", "", 15, 19, gpu=0)
        ends = f"stream = '{stream}', srcDevice = 0, dstDevice = {node}"
        script += f"UPDATE rocpd_copyapi SET {ends} WHERE api_ptr_id = {call};"
    (trace,) = read_tables(run_script(database.save(tmp_path / "trace.rpd"), script))
    assert [copy["device"] for copy in trace["transfers"]] == [3, 5, None, None, None]
    assert faults(trace) == {"unknown_copy_device": 3}


def test_json_with_integers_as_floats():
    """Also times beyond what a float holds exactly."""
    content = re.sub(rb'(_timestamp":)', rb"\g<1>1000", (ROCM / "finetune_results.json").read_bytes())
    assert read_content(re.sub(rb"(?<=:)(-?\d+)(?=[,}])", rb"\1.0", content)) == read_content(content)


def test_v1_json_with_integers_as_floats():
    content = (ROCM / "rocprof_v1_hip_trace.json").read_bytes()
    assert read_content(re.sub(rb'(?<=:)("?\d+)(?="?[,}])', rb"\1.0", content)) == read_content(content)


def test_csv_with_integers_as_floats(tmp_path):
    for file in (ROCM / "trace").iterdir():
        (tmp_path / file.name).write_text(re.sub(r"(?m)(?<![^,\n])(\d+)(?=,|$)", r"\1.0", file.read_text()))
    assert read_tables(tmp_path) == read_tables(ROCM / "trace")


@pytest.mark.parametrize("sample", ["rpd/inference.rpd", "rocm/train_results.db"])
def test_a_database_with_integers_as_floats(tmp_path, sample):
    path = shutil.copy(SAMPLES / sample, tmp_path)
    with closing(sqlite3.connect(path)) as database:
        listed = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        columns = database.execute(listed).fetchall()
    script = "".join(f"UPDATE {t} SET `{c}` = `{c}` * 1.0 WHERE typeof(`{c}`) = 'integer';" for t, c in columns)
    assert read_tables(run_script(path, script)) == read_tables(SAMPLES / sample)


def test_rocpd_schema_4_has_tracks_and_a_table_of_times(tmp_path):
    script = """CREATE TABLE rocpd_timestamp@ (id INTEGER PRIMARY KEY, value);
        CREATE TABLE rocpd_info_category@ AS SELECT id + 500 AS id, string AS name FROM rocpd_string@;
        UPDATE rocpd_event@ SET category_id = category_id + 500;
        ALTER TABLE rocpd_track@ ADD agent_id; ALTER TABLE rocpd_track@ ADD queue_id;
        ALTER TABLE rocpd_track@ ADD stream_id;
        INSERT INTO rocpd_track@ VALUES (2, 1, 1, 3, 3, 1), (3, 1, 1, 3, NULL, 1);
        DROP VIEW rocpd_region; DROP VIEW rocpd_kernel_dispatch; DROP VIEW rocpd_memory_copy; DROP VIEW rocpd_sample;"""
    moved = {
        "region": "pid tid",
        "kernel_dispatch": "pid tid agent_id queue_id stream_id",
        "memory_copy": "pid tid stream_id",
    }
    for track, (table, columns) in enumerate(moved.items(), 1):
        script += f"ALTER TABLE rocpd_{table}@ ADD track_id DEFAULT {track};"
        script += "".join(f"ALTER TABLE rocpd_{table}@ DROP {column};" for column in columns.split())
    for table, column in [*((table, time) for table in moved for time in ("start", "end")), ("sample", "timestamp")]:
        script += f"""INSERT INTO rocpd_timestamp@ SELECT NULL, `{column}` FROM rocpd_{table}@;
            UPDATE rocpd_{table}@ SET `{column}` = (SELECT max(id) FROM rocpd_timestamp@ WHERE value = `{column}`);
            ALTER TABLE rocpd_{table}@ RENAME `{column}` TO {column}_id;"""
    assert read_tables(changed_rocpd(tmp_path, script)) == read_tables(ROCM / "train_results.db")


def test_records_that_may_be_gpu_work_are_named(tmp_path):
    def change(entry):
        for name in ("video_decode", "hip_event"):
            add_record(entry, name, name.upper(), name, 1, agent_id={"handle": 9002})

    script = "".join(
        f"CREATE TABLE rocpd_{n}@ AS SELECT 1 start, 2 end, 3 agent_id;" for n in ("video_decode", "hip_event")
    )
    table = "Kind,Agent_Id,Start_Timestamp,End_Timestamp\nvideo_decode,2,1,2\nHIP_EVENT,2,1,2\n"
    (tmp_path / "work.csv").write_text(table)
    for path in (changed_json(tmp_path, change), changed_rocpd(tmp_path, script), tmp_path / "work.csv"):
        (trace,) = read_tables(path)
        (message,) = (note["message"] for note in trace["diagnostics"] if note["code"] == "unknown_device_work")
        assert message.endswith(": video_decode")


@pytest.mark.parametrize(
    ("command", "expected"),
    [(["/opt/bin/python3", "--token", SECRET], "python3"), ([f"TOKEN=a/{SECRET}", "python3"], None)],
)
def test_of_a_command_only_the_programs_name_is_kept(tmp_path, command, expected):
    in_json = changed_json(tmp_path, lambda entry: entry["metadata"].update(command=command, config={"env": SECRET}))
    for path in (in_json, changed_rocpd(tmp_path, f"UPDATE rocpd_info_process@ SET command = '{' '.join(command)}'")):
        (trace,) = read_tables(path)
        assert json.loads(trace["traces"][0]["metadata"]).get("program") == expected
        assert SECRET not in str(trace)


def test_rpd_keeps_only_the_tracers_own_tags(tmp_path):
    database = rpd.inference()
    database.add("rocpd_metadata", "launched_with", f"python --token {SECRET}")
    (trace,) = read_tables(database.save(tmp_path / "trace.rpd"))
    assert json.loads(trace["traces"][0]["metadata"]) == {"schema_version": "2"}


@needs_corpus
def test_real_allocations_add_up():
    """Of the GPU's three, of 532,480, 1,056,768 and 2,146,560 bytes, all are freed."""
    rows = yielded("timeline", CORPUS / "rocprofv3_csv" / "hip-course-trace")
    on_gpu = [change for change, device in pick(rows, "change_bytes", "device") if device == 0]
    assert (len(on_gpu), sum(on_gpu), sum(filter(lambda change: change > 0, on_gpu))) == (6, 0, 3_735_808)


def test_rocpd_arguments_are_json_whatever_they_hold(tmp_path):
    script = """DELETE FROM rocpd_arg@; INSERT INTO rocpd_arg@ (event_id, name, value) VALUES
        (4, 'b"', 'x\\y' || char(10)), (2, 'a', 1), (4, NULL, 'nameless'), (1, NULL, 'alone'), (4, 'c', NULL)"""
    calls = [row for row in yielded("timeline", changed_rocpd(tmp_path, script)) if row["kind"] != "kernel"]
    found = [json.loads(row["args"]) for row in calls if "args" in row and row["kind"] != "transfer"]
    assert sorted(found, key=len) == [{"a": "1"}, {'b"': "x\\y\n", "c": None}]
