"""The command as a user runs it."""

import csv
import gzip
import io
import os
import pty
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from support import SAMPLES, command, command_json, ingested
from support.jobs import write_kernels
from tracewh.cli import COMMANDS, app

HOSTILE = "=cmd|' /C calc'!A0 \x1b[31m[bold]<b>|\u202e"


@pytest.fixture(scope="module")
def tracewh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    warehouse = ingested(folder, SAMPLES / "pytorch", write_kernels(folder / "odd.json", 5, name=HOSTILE))

    def run(*arguments, env=None, **options):
        return command(*arguments, env={"TRACEWH_WAREHOUSE": str(warehouse.path), **(env or {})}, **options)

    run.warehouse = warehouse.path
    return run


def on_a_terminal(*arguments, **env):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "tracewh", *map(str, arguments)]
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env), open(ours, "rb", 0) as terminal:
        os.close(theirs)
        output = b""
        try:
            while piece := terminal.read(4096):
                output += piece
        except OSError:  # how Linux ends a terminal's output
            pass
    return output.decode()


def test_a_bad_file_is_one_line_and_the_others_go_in(tmp_path):
    (tmp_path / "bad.json").write_text('{"a": 1}')
    piped = gzip.compress((SAMPLES / "pytorch/decode.json").read_bytes())
    done = command("ingest", "bad.json", "-", "gone.json", cwd=tmp_path, stdin=piped)
    lines = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout, lines[-1]) == (1, b"", "1 trace added to 1 run, 0 skipped, 2 refused")
    assert sorted(line.split(":")[0] for line in lines[:-1]) == [
        "added    stdin",
        "refused  bad.json",
        "refused  gone.json",
    ]
    assert [run["run"] for run in command_json("runs", cwd=tmp_path)] == ["stdin"]


def test_a_repair_is_mentioned_and_strict_refuses_it(tmp_path):
    (tmp_path / "cut.json").write_bytes((SAMPLES / "pytorch/decode.json").read_bytes()[:9000])
    assert command("ingest", "cut.json", "--strict", cwd=tmp_path).returncode == 1
    done = command("ingest", "cut.json", cwd=tmp_path)
    assert (done.returncode, "partial  cut.json" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["sql", "FROM kernal_summary"], 1, "did you mean kernel_summary"),
        (["sql", "SELECT duraton_ns FROM kernels"], 1, "did you mean duration_ns"),
        (["show", "step_sumary"], 1, "did you mean step_summary"),
        (["summary", "dpp"], 1, "did you mean ddp"),
        (["runs", "-w", "nowhere"], 1, "no warehouse"),
        (["ingest", "x", "--label", "novalue"], 2, "KEY=VALUE"),
        (["ingest", "x", "--time", "03/04/2025"], 2, "ambiguous"),
        (["label", "ddp"], 2, "say what to change"),
        (["report", "ddp", "-o", "no/such/folder.html"], 1, "no such folder"),
    ],
)
def test_errors_are_one_line(tracewh, arguments, status, message, tmp_path):
    done = tracewh(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert message in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_sql_from_a_file_or_stdin_and_in_another_dialect(tracewh, tmp_path):
    (tmp_path / "q.sql").write_text("SELECT 9007199254740993 AS n;\r\n", encoding="utf-16")
    assert tracewh("sql", tmp_path / "q.sql", "--format", "json").stdout == '[\n{"n": 9007199254740993}\n]\n'
    query = "SELECT `run`, ifnull(NULL, 7 / 2.0) AS n FROM runs WHERE run GLOB 'dd*'"
    assert tracewh("sql", "--dialect", "sqlite", "--format", "csv", stdin=query).stdout == "run,n\nddp,3.5\n"


def test_sql_writes_parquet_with_exact_sums(tracewh, tmp_path):
    query = "SELECT sum(n) AS n FROM (VALUES (9007199254740992), (1)) t(n)"
    assert tracewh("sql", query, "-o", tmp_path / "out.parquet").returncode == 0
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [{"n": 9007199254740993}]


@pytest.mark.parametrize("format", ["table", "csv", "json", "markdown"])
def test_names_stay_text(tracewh, format):
    for arguments in (["show", "kernels", "--run", "odd"], ["summary", "odd"], ["diff", "odd", "odd"]):
        done = tracewh(*arguments, "--format", format)
        assert (done.returncode, {"\x1b", "\u202e"} & set(done.stdout)) == (0, set())
        assert format != "markdown" or "<b>" not in done.stdout
    if format == "csv":
        (row,) = csv.DictReader(io.StringIO(tracewh("show", "kernels", "--run", "odd", "--format", "csv").stdout))
        assert row["name"].startswith("'=cmd")


def test_output_fits_the_terminal(tracewh):
    for arguments in (["show", "kernel_summary"], ["summary", "ddp"], ["diff", "ddp", "decode"]):
        lines = tracewh(*arguments, env={"COLUMNS": "80"}).stdout.splitlines()
        assert 70 < max(map(len, lines)) <= 80


def test_a_closed_pipe_is_no_error(tracewh):
    command = [sys.executable, "-m", "tracewh", "sql", "FROM range(100000)", "--format", "csv", "-w", tracewh.warehouse]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_progress_and_bold_only_on_a_terminal_and_no_colour_is_heeded(tracewh, tmp_path):
    assert "0/5" in on_a_terminal("ingest", SAMPLES / "pytorch", "-w", tmp_path / "wh")
    assert "\x1b[1mFindings" in on_a_terminal("summary", "ddp", "-w", tracewh.warehouse)
    assert "\x1b" not in on_a_terminal("summary", "ddp", "-w", tracewh.warehouse, NO_COLOR="1")


def test_a_summary_has_every_part_and_names_its_views(tracewh):
    page = tracewh("summary", "ddp").stdout
    for text in ("NVIDIA H100 80GB HBM3 · 4 ranks", "(step_summary)", "1. straggler", "(kernel_summary)", "(caveats)"):
        assert text in page
    assert len(page.splitlines()) < 45


def test_summary_and_report_of_a_file_need_and_leave_no_warehouse(tmp_path):
    trace = write_kernels(tmp_path / "a.json", 5, 7)
    assert command_json("summary", "a.json", cwd=tmp_path)["kernels"][0]["total_ns"] == 12_000
    assert command("report", "a.json", "-o", "a.html", cwd=tmp_path).returncode == 0
    assert command("export", "a.json", "-o", trace, cwd=tmp_path).returncode == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.html", "a.json"]


def test_views_are_found_by_word_and_explained_by_name(tracewh):
    assert "idle_gaps" in [view["name"] for view in command_json("views", "idle", "-w", tracewh.warehouse)]
    page = tracewh("views", "gpu_time").stdout
    assert all(text in page for text in ("Builds on: _gpu_coverage", "busy_ns", "Source", "SELECT"))


def test_sql_lists_each_view_once_with_its_description(tracewh):
    query = "SELECT comment FROM duckdb_views() WHERE view_name = 'kernels'"
    assert command_json("sql", query, "-w", tracewh.warehouse) == [{"comment": "One execution of a kernel."}]


def test_the_shell_reads_and_cannot_write(tracewh):
    done = tracewh("shell", "--format", "csv", stdin="SELECT count(*) AS n FROM runs;\nDROP VIEW runs;\n")
    assert (done.stdout.split(), "read-only" in done.stderr) == (["n", "3"], True)


@pytest.mark.parametrize("name", [function.__name__ for function in COMMANDS])
def test_each_help_has_an_example(name):
    assert f"Example:\n    tracewh {name}" in CliRunner().invoke(app, [name, "--help"]).output


def test_version_and_completion():
    assert command("--version").stdout.startswith("tracewh 0.")
    words = {"_TRACEWH_COMPLETE": "complete_bash", "COMP_WORDS": "tracewh su", "COMP_CWORD": "1"}
    assert command(env=words).stdout.split() == ["summary"]
