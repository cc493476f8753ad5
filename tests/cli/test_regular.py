"""Every command takes its options in the same way, and is a method of `Warehouse`."""

import json
import shlex

import pyarrow as pa
import pytest
import typer
from typer.testing import CliRunner

import tracewh
from support import SAMPLES
from support.jobs import write_kernels
from tracewh.cli import app
from tracewh.errors import TracewhError, UsageError

COMMANDS = typer.main.get_command(app).commands


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regular")
    opened = tracewh.open(folder / "traces.wh")
    opened.ingest(SAMPLES / "pytorch/decode.json", run="decode", labels={"kind": "nightly"}, time="2025-01-01")
    opened.ingest(write_kernels(folder / "a.json", 5), run="five", labels={"job": "tiny"}, time="2025-01-02")
    return opened


def names(views):
    return [view.name for view in views]


def test_a_search_reads_columns_and_descriptions(warehouse):
    found = names(warehouse.views("bandwidth"))
    assert {"roofline", "transfers", "transfer_summary", "collectives", "collective_summary"} <= set(found)
    assert "labels" not in found


@pytest.mark.parametrize(
    ("words", "best"),
    [("idle gaps", "idle_gaps"), ("Peak  MEMORY", "peak_memory"), ("straggler", "stragglers"), ("oom", "out_of_memory"),
     ("bus bandwidth", "collective_summary"), ("mfu", "step_efficiency"), ("kernels", "kernels"),
     ("why is the GPU idle?", "idle_gaps")],
)  # fmt: skip
def test_the_best_match_comes_first(warehouse, words, best):
    assert warehouse.views(words)[0].name == best


def test_the_list_starts_with_the_dozen_that_answer_most_questions(warehouse):
    listed = warehouse.views()
    assert [view.start_here for view in listed[:13]] == [*range(1, 13), 0]
    assert {"findings", "step_summary", "top_kernels", "caveats"} <= set(names(listed[:12]))
    assert warehouse.views("zebra") == []


def test_runs_have_their_jobs_and_an_inferred_job_selects_them(warehouse):
    assert [(run["run"], run["job"]) for run in warehouse.runs()] == [("decode", "decode"), ("five", "tiny")]
    assert [run["run"] for run in warehouse.runs(where={"job": "decode"})] == ["decode"]
    assert warehouse.runs(where={"kind": "other"}) == []


def test_show_selects_by_name_and_by_label(warehouse):
    assert [row["run"] for row in warehouse.show("kernels", where={"job": "tiny"})] == ["five"]
    assert len(warehouse.show("kernels", runs="decode", limit=2)) == 2
    with pytest.raises(TracewhError, match="nightly"):
        warehouse.show("kernels", where={"kind": "nigthly"})
    with pytest.raises(TracewhError, match="five"):
        warehouse.show("kernels", runs=["five"], where={"kind": "nightly"})
    with pytest.raises(UsageError):
        warehouse.show("kernels", limit=-1)


def test_a_query_does_not_see_python_variables(warehouse):
    with pytest.raises(TracewhError, match="no table or view annotations"):
        warehouse.fetch("FROM annotations", lambda rows: rows.fetchall())


def test_a_further_query_on_a_result_sees_the_callers_variables(warehouse):
    mine = pa.table({"run": ["five"]})  # noqa: F841
    assert warehouse.sql("SELECT run FROM runs").query("r", "FROM r JOIN mine USING (run)").fetchall() == [("five",)]


@pytest.mark.parametrize(
    ("words", "wanted"),
    [("cpu", "operator_summary"), ("hbm", "kernel_counters"), ("copy", "pageable_copies"), ("_pct", "gpu_time"),
     ("all_reduce", "collective_summary"), ("line", "pipeline_stages"), ("_parts", "Source")],
)  # fmt: skip
def test_a_search_knows_other_words_and_parts_of_names(run, words, wanted):
    assert wanted in run(f"views {words}").output.split()


@pytest.mark.parametrize("line", ["summary five", "whatif five", "export five", "diff five five", "sql 'SELECT 1'"])
def test_no_output_replaces_a_profile_that_was_ingested(run, warehouse, line):
    profile = warehouse.path.parent / "a.json"
    before = profile.read_bytes()
    assert "is the profile of the run five" in str(run(f"{line} -o {profile}").exception)
    assert profile.read_bytes() == before


def test_other_files_are_replaced_and_a_dash_is_printed(run, tmp_path):
    (tmp_path / "o.csv").write_text("old")
    run("sql 'SELECT 1 AS n' -o o.csv")
    assert (tmp_path / "o.csv").read_text() == run("sql 'SELECT 1 AS n' -o - --format csv").stdout == "n\n1\n"


def test_a_macro_does_not_compare_with_a_mistyped_run(warehouse):
    assert warehouse.sql("FROM diff_kernels('five', 'five') WHERE change_ns <> 0").fetchall() == []
    with pytest.raises(TracewhError, match="there is no run fiv; did you mean five"):
        warehouse.sql("FROM diff_kernels('five', 'fiv')")


def test_a_mistyped_label_is_named(warehouse):
    with pytest.raises(UsageError, match="did you mean kind"):
        warehouse.show("kernels", where={"knid": "nightly"})


def test_labels_leave_out_a_pruned_run_and_a_name_does_not(tmp_path, caplog):
    opened = tracewh.open(tmp_path / "own.wh")
    for day in (1, 2):
        opened.ingest(write_kernels(tmp_path / f"{day}.json", day), labels={"kind": "a"}, time=f"2025-01-0{day}")
    opened.prune("2025-01-02")
    assert {row["run"] for row in opened.show("kernels", where={"kind": "a"})} == {"2"}
    assert "1 runs are left out" in caplog.text
    with pytest.raises(TracewhError, match="was pruned"):
        opened.show("kernels", runs="1", where={"kind": "a"})
    with pytest.raises(UsageError, match="is the profile of the run 1"):
        opened.save("SELECT 1", tmp_path / "1.json")


@pytest.fixture
def run(warehouse, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.setenv("TRACEWH_WAREHOUSE", warehouse.location)
    return lambda line: CliRunner().invoke(app, shlex.split(line))


def options_of(name):
    return {flag for option in COMMANDS[name].params for flag in option.opts}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_a_method_and_explains_itself(run, name):
    assert callable(getattr(tracewh.Warehouse, {"rm": "remove", "shell": "shell_arguments"}.get(name, name)))
    assert "Exit codes:" in run(f"{name} --help").output
    assert all(option.help and option.help.endswith((".", "]")) for option in COMMANDS[name].params)


def test_options_come_in_pairs():
    """`shell` is interactive, and the `--run` of `ingest` names a run and selects none."""
    assert [name for name in COMMANDS if "--format" in options_of(name) and "-o" not in options_of(name)] == ["shell"]
    assert [name for name in COMMANDS if "--run" in options_of(name) and "--where" not in options_of(name)] == [
        "ingest"
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sql 'SELECT 1' -f q.sql", "two queries"),
        ("sql 'SELECT 1' -o o.csv --format json", "--format json"),
        ("sql 'SELECT 1' -o o.parquet --format csv", "--format csv"),
        ("sql 'SELECT 1' -o o.csv.gz --format csv", "cannot write"),
        ("summary five -o o.dat", "which format"),
        ("whatif five -o o.html", "cannot write"),
        ("report five -o o.json", "HTML"),
        ("export five -o o.html", "cannot write"),
        ("check five --baseline decode --where kind=nightly", "--baseline"),
        ("check five --metric launches:1 --metric launches:5", "two budgets"),
        ("trend --metric launches --metric idle_ns", "more than once"),
        ("ingest x --run a --run b", "more than once"),
        ("ingest x --label a=1 --label a=2", "two values"),
        ("ingest x --jobs 2 --scheduler nowhere", "--jobs"),
        ("label five a=1 --unset a", "both set and removed"),
        ("versions --order given", "name the runs"),
        ("shell --run five", "tracewh_run"),
    ],
)
def test_no_option_is_ignored_in_silence(run, tmp_path, line, message):
    (tmp_path / "q.sql").write_text("SELECT 2")
    error = run(line).exception
    assert isinstance(error, UsageError)
    assert message in str(error)
    assert [file.name for file in tmp_path.iterdir()] == ["q.sql"]


@pytest.mark.parametrize(
    ("line", "name", "format"),
    [("summary five", "o.json", "json"), ("diff five five", "o.md", "markdown"), ("runs", "o.csv", "csv"),
     ("show kernels --where job=tiny", "o.txt", "table"), ("jobs --where kind=nightly", "o.json", "json"),
     ("views idle", "o.csv", "csv"), ("sql 'FROM runs' --where job=tiny --format csv", "o.dat", "csv")],
)  # fmt: skip
def test_a_file_gets_what_would_be_printed(run, tmp_path, line, name, format):
    assert run(f"{line} -o {name}").stdout == ""
    assert (tmp_path / name).read_text() == run(line if "--format" in line else f"{line} --format {format}").stdout


def test_where_narrows_a_query_and_the_jobs(run):
    assert run("sql 'SELECT run FROM runs' --where job=tiny --format csv").stdout == "run\nfive\n"
    assert [job["job"] for job in json.loads(run("jobs --where kind=nightly --format json").stdout)] == ["decode"]


def test_summary_writes_the_report_and_never_over_a_profile(run, tmp_path):
    assert run("summary five -o five.html").exit_code == 0
    assert "<html" in (tmp_path / "five.html").read_text()
    content = write_kernels(tmp_path / "in/a.json", 5).read_text()
    for line in ("summary in/a.json -o in/a.json", "summary in -o in/a.json", "whatif in -o in/a.json"):
        assert isinstance(run(line).exception, UsageError)
    assert (tmp_path / "in/a.json").read_text() == content


def test_views_starts_with_the_dozen_and_takes_several_words(run):
    assert run("views").stdout.startswith("Start here")
    assert run("views bus bandwidth --format csv").stdout.splitlines()[1].startswith("collective_summary,")
    assert "did you mean kernel_summary" in str(run("views kernal_summary").exception)
