"""What cannot be read is named. In a folder, only what is no profile is passed over."""

import json
import pickle
import sqlite3
from contextlib import closing

import pytest

import tracewh
from samples.xla import message, training, viewer_json
from tracewh.cli.ingest import describe

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"ab" * 32 + b"\nsize 1234\n"
PACKET = message((1, message((8, 1_000_000), (10, 1), (11, message((9, 1), (11, 5), (23, "gemm"))))))
LAYERS = [{"count": 100}, {"name": "conv1", "timeMs": 1.5, "averageMs": 0.015, "percentage": 100}]


def database(*tables, column="id"):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript("".join(f"CREATE TABLE {table} ({column});" for table in tables))
        return connection.serialize()


PROFILES = {
    "trace.rpd": (POINTER, "git lfs pull"),
    "windows.xplane.pb": (POINTER.replace(b"\n", b"\r\n"), "git lfs pull"),
    "1_kernel_trace.csv": (POINTER, "git lfs pull"),
    "report.nsys-rep": (POINTER, "git lfs pull"),
    "results.db": (database("HIP", "OPS", column="BeginNs"), "rocprof v1's working database"),
    "layers.json": (json.dumps(LAYERS).encode(), "nsys profile trtexec"),
    "times.json": (b'[\n  { "startEnqMs" : 1.5, "startComputeMs" : 2 }\n]', "nsys profile trtexec"),
    "engine.log": (b"building\n" * 9000 + b"[I] === Profile (20 iterations ) ===\n", "nsys profile trtexec"),
    "xpu.log": (b"\n=== Device Timing Summary ===\n\nTotal Execution Time (ns): 5\n", "unitrace"),
    "results.bin": (PACKET * 5000, "traceconv json"),
}
OTHERS = {
    "mlflow.db": (database("runs", "params"), "SQLite database, but not of"),
    "config.json": (b'{"hidden_size": 4096}', 'its first key is "hidden_size"'),
    "download.json": (b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>", "fetch the raw file"),
    "graph.pb": (message((1, message((1, "input"), (2, "Placeholder"), (3, "x")))) * 50, "not a profile"),
    "tokens.pkl": (pickle.dumps({"segments": ["a", "b"]}), "not a profile"),
    "letters.db": (database("A"), "SQLite database, but not of"),
    "empty.ipynb": (b'{"cells": [], "nbformat": 4}', "it is a notebook"),
    "xpu.md": (b"It prints:\n=== Device Timing Summary ===\n", "unitrace"),
    "README.md": (b"\nRun git lfs pull, then nvprof or Proton.\n", "not a profile"),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for name, (content, _) in (PROFILES | OTHERS).items():
        (tmp_path / "in" / name).write_bytes(content)
    return tmp_path / "in"


def causes(left_out):
    return {item.source.rpartition("/")[2]: item.reason for item in left_out}


def test_each_file_that_is_named_is_refused_with_its_cause(folder):
    found = causes(tracewh.open(folder.parent / "w").ingest(*folder.iterdir(), jobs=1).refused)
    for name, (_, cause) in (PROFILES | OTHERS).items():
        assert cause in found[name]


def test_in_a_folder_profiles_are_refused_and_the_rest_is_passed_over(folder):
    (folder / "windows.trace.json").write_bytes(viewer_json(training()))
    report = tracewh.open(folder.parent / "w").ingest(folder, jobs=1)
    assert (set(causes(report.refused)), set(causes(report.passed_over))) == (set(PROFILES), set(OTHERS))
    assert [trace.format for trace in report.added] == ["xla_trace_json"]


EXECUTION_TRACES = {
    "host_et.json": (b'{\n  "schema": "1.1.0-chakra.0.0.4", "pid": 7, "start_ts": 4,\n  "nodes": []}', "PyTorch"),
    "old_et.json": (b'{"schema": "1.0.1", "pid": 7, "time": "2023-07-12 12:47:27", "nodes": []}', "PyTorch"),
    "chakra.0.et": (b"\x12\x12\x10\n\x06schema\xea\x01\x051.0.1" + bytes(40), "Chakra"),
    "chakra.1.et": (b"\x07\n\x050.0.4" + bytes(40), "Chakra"),
    "chakra.0.json": (b'{\n    "workload_graph": [{"Id": 216}]}', "Chakra"),
}


def test_execution_traces_and_other_files_that_are_passed_over_are_named(tmp_path):
    for name, (content, _) in EXECUTION_TRACES.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "table.json").write_text('{"schema": "1.0.1", "fields": []}')
    report = tracewh.open(tmp_path / "w").ingest(tmp_path, jobs=1)
    lines = list(describe(report))
    for name, (_, maker) in EXECUTION_TRACES.items():
        assert any(name in line and f"a {maker} execution trace" in line for line in lines)
    assert [("execution trace" in line) for line in lines if "table.json" in line] == [False]
    assert report.ok
