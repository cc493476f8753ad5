"""Jobs are told apart by what they run. Each trace is three steps of a few kernels, so its times are known on paper."""

import pytest

import tracewh
from support import CORPUS, PAIRS, command, ingested, rows
from support.jobs import write_steps

BERT = {"embed": 10, "gemm_a": 40, "softmax": 20, "norm": 30}
NIGHTS = 8


def bert(number):
    """A kernel is swapped at night 2, all are renamed at night 5, and the step is 10% longer from then on."""
    if number >= 5:
        return {f"{name}_v2": 1.1 * us for name, us in BERT.items()}
    return {"gemm_b" if name == "gemm_a" and number >= 2 else name: us for name, us in BERT.items()}


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    for n in range(NIGHTS):
        write_steps(folder / f"in/bert-{n}.json", bert(n), n)
        write_steps(folder / f"in/large-{n}.json", {name: 3 * us for name, us in BERT.items()}, n, blocks=64)
        # As long as bert, and with as many kernels of the same classes.
        write_steps(folder / f"in/twin-{n}.json", {f"{name}_twin": us for name, us in BERT.items()}, n)
        write_steps(folder / f"in/vision-{n}.json", {"conv": 500, "pool": 100}, n)
    return ingested(folder, folder / "in")


def test_four_jobs_on_one_gpu_are_told_apart(warehouse):
    found = sorted((job["job"], job["runs"], job["last_run"]) for job in warehouse.jobs())
    assert found == [(name, NIGHTS, f"{name}-7") for name in ("bert", "large", "twin", "vision")]
    assert rows(warehouse, "SELECT run FROM run_jobs WHERE known_by = 'succession' ORDER BY run") == [
        ("bert-5",), ("bert-6",), ("bert-7",),
    ]  # fmt: skip


def test_trend_goes_by_job(warehouse):
    trend = warehouse.trend()
    assert [(change.series.job, change.run, round(change.change_pct)) for change in trend] == [("bert", "bert-5", 10)]
    assert [series.key.job for series in warehouse.trend(where={"job": "vision"}).series] == ["vision"]


def test_check_goes_by_job(warehouse):
    slower, same = warehouse.check("bert-5"), warehouse.check("large-7")
    assert (slower.verdict, slower.job, slower.baseline_runs) == ("regression", "bert", [f"bert-{n}" for n in range(5)])
    assert (same.verdict, same.before) == ("pass", pytest.approx(300_000))
    early = warehouse.check("vision-3")
    assert early.verdict == "cannot_tell"
    assert "3 of the 5" in early.reason
    assert "other jobs" in early.reason


@pytest.mark.parametrize(
    ("before", "after", "says"),
    [("bert-0", "vision-0", "few kernels"), ("large-0", "bert-0", "other sizes"), ("bert-0", "bert-7", None)],
)
def test_diff_warns_of_different_jobs_and_check_does_not_pass_them(warehouse, before, after, says):
    warnings = [warning for warning in warehouse.diff(before, after).warnings if "different jobs" in warning]
    assert [says in warning for warning in warnings] == ([True] if says else [])
    assert warehouse.check(after, baseline=before).verdict == ("cannot_tell" if says else "regression")


def test_a_label_overrules_and_an_unlabelled_run_finds_its_labelled_history(tmp_path):
    for n in range(6):
        write_steps(tmp_path / f"in/run-{n}.json", BERT if n < 5 else {"other": 110}, n)
    warehouse = ingested(tmp_path, tmp_path / "in", labels={"job": "mine"})
    warehouse.ingest(write_steps(tmp_path / "pr.json", BERT | {"norm": 50}, 9))
    assert sorted((job["job"], job["runs"]) for job in warehouse.jobs()) == [("mine", 6), ("pr", 1)]
    assert warehouse.check("run-5").verdict == "regression"
    assert not any("different jobs" in warning for warning in warehouse.diff("run-4", "run-5").warnings)
    check = warehouse.check("pr")
    assert (check.verdict, check.job, round(check.change_pct)) == ("regression", "mine", 20)
    assert "taken for a run of mine" in check.warnings[0]


@pytest.mark.skipif(not PAIRS.exists(), reason="there is no corpus")
def test_real_jobs(tmp_path):
    """BERT on two vendors' GPUs is one job, and so is a program with and without its graph. Qwen is another."""
    kineto = CORPUS / "kineto"
    warehouse = ingested(tmp_path, *(kineto / name for name in ("bert-h100", "bert-mi300x", "sglang-graph-rocm")))
    warehouse.ingest(PAIRS / "cuda-graph" / "eager.json.gz", PAIRS / "cuda-graph" / "graph.json.gz")
    groups = rows(
        warehouse,
        "SELECT list(regexp_extract(run, 'bert|sglang|eager|graph$') ORDER BY run) FROM run_jobs GROUP BY job",
    )
    assert sorted(runs for (runs,) in groups) == [["bert", "bert"], ["eager", "graph"], ["sglang"]]


RENAMED = {f"{name}_v2": 1.2 * us for name, us in BERT.items()}


def lineage(folder, runs):
    """Each run is its name, night, kernels and grid. Those named pr get that label."""
    for name, number, kernels, blocks in runs:
        write_steps(folder / name.partition("-")[0] / f"{name}.json", kernels, number, blocks)
    warehouse = tracewh.open(folder / "wh")
    for kind in {name.partition("-")[0] for name, *_ in runs}:
        warehouse.ingest(sorted((folder / kind).iterdir()), labels={"kind": kind})
    return warehouse


def test_pull_requests_before_and_after_an_upgrade_do_not_split_its_job(tmp_path):
    nights = [(f"night-{n:02}", n, BERT if n < 7 else RENAMED, 8) for n in range(13)]
    tried = [(f"pr-{n}", n + 0.5, RENAMED if n < 7 else BERT, 8) for n in (4, 5, 6, 11)]
    warehouse = lineage(tmp_path, nights + tried)
    assert [job["runs"] for job in warehouse.jobs()] == [17]
    assert [(one.run, one.state) for one in warehouse.regressions(where={"kind": "night"})] == [("night-07", "open")]
    assert warehouse.check("pr-5", where={"kind": "night"}).verdict == "regression"


def test_alike_jobs_that_take_turns_stay_apart_and_a_resized_one_is_said(tmp_path):
    runs = [(f"a-{n:02}", n, BERT | {"gemm_a": 40 if n < 6 else 50}, 8) for n in range(10)]
    runs += [(f"a-b{n:02}", n + 0.1, BERT | {"extra": 10}, 8) for n in range(10)]
    runs += [(f"a-c{n:02}", n, {"conv": 50, "pool": 30, "relu": 20}, 8 if n < 6 else 10) for n in range(8)]
    warehouse = lineage(tmp_path, runs)
    assert [(one.run, round(one.change_pct)) for one in warehouse.regressions()] == [("a-06", 10)]
    said = " ".join(command("regressions", "-w", warehouse.path).stdout.split())
    assert "From a-c06 on, the program of a-c05 runs at other sizes" in said


def test_a_smaller_batch_of_a_labelled_job_does_not_pass(tmp_path):
    for n in range(6):
        write_steps(tmp_path / f"in/run-{n}.json", BERT, n, blocks=8 if n < 5 else 4)
    warehouse = ingested(tmp_path, tmp_path / "in", labels={"job": "mine"})
    for check in (warehouse.check("run-5"), warehouse.check("run-5", baseline="run-4")):
        assert (check.verdict, "other sizes" in check.reason) == ("cannot_tell", True)
