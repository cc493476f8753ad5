"""A capture that holds less of its job is no faster job. Each fault is planted in the events of a simulated one."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from samples.simulate import GELU, GEMM, LAYER, NORM, US, Job, traces
from support import command, ingested, rows
from support.jobs import night
from tracewh.compare.kernel_patterns import Kernel, less_work
from tracewh.report.changes import remarks

JOB = Job(steps=6, ranks=2, layers=2, noise=0.002)
QUICK = replace(JOB, speed=0.8)
FUSED = (*LAYER[:2], ("aten::mm", "sm90_gemm_with_gelu_epilogue", 1550 * US, LAYER[2][3]))


def without_kernels(ranks, is_lost):
    """Each step has 9 kernels, which are numbered from 0."""
    for trace in ranks:
        lost = [e for n, e in enumerate(e for e in trace["traceEvents"] if e["cat"] == "kernel") if is_lost(n)]
        trace["traceEvents"] = [event for event in trace["traceEvents"] if event not in lost]


def as_graph(ranks):
    """The first launch of each step launches all its kernels."""
    for trace in ranks:
        for event in list(trace["traceEvents"]):
            if number := event["args"].get("correlation"):
                event["args"]["correlation"] = first = number - (number - 1) % 9
                if event["cat"] == "cuda_runtime":
                    event["name"] = "cudaGraphLaunch"
                    if first != number:
                        trace["traceEvents"].remove(event)


FAULTS = {
    "none_on_any_rank": (lambda ranks: without_kernels(ranks, lambda n: True), "has launches but no kernels"),
    "none_on_one_rank": (lambda ranks: without_kernels(ranks[1:], lambda n: True), "only 1 of 2 GPUs"),
    "none_in_late_steps": (lambda ranks: without_kernels(ranks, lambda n: n >= 27), "no GPU work in 40%"),
    "some_in_each_step": (lambda ranks: without_kernels(ranks[1:], lambda n: n % 9 == 2), "kernels of 11%"),
    "one_rank_missing": (list.pop, "only 1 of 2 ranks"),
}


def write(folder, job, number, change=None, cut=False, **keys):
    ranks = traces(replace(job, seed=number, time=night(number)))
    if change:
        change(ranks)
    folder.mkdir(parents=True)
    for rank, trace in enumerate(ranks):
        text = json.dumps(keys | trace)
        (folder / f"rank{rank}.json").write_text(text[: len(text) * 3 // 4] if cut else text)


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """Six ordinary nights, six incomplete ones that are 20% quicker, and three that are 10% slower."""
    folder = tmp_path_factory.mktemp("less_work")
    for number in range(6):
        write(folder / "in" / f"night{number}", JOB, number, cuda_driver_version=12040)
    for number, (name, (change, _)) in enumerate(FAULTS.items(), 6):
        write(folder / "in" / name, QUICK, number, change)
    write(folder / "in" / "cut_off", QUICK, 11, cut=True)
    for number in range(12, 15):
        write(folder / "in" / f"night{number}", replace(JOB, speed=1.1), number, cuda_driver_version=12080)
    others = {
        "fused": (replace(JOB, layer=FUSED), None),
        "graph": (QUICK, as_graph),
        "half_the_layers": (replace(JOB, layers=1), None),
        "slow_gemm": (replace(JOB, slower={GEMM: 1.2}), None),
        "slow_but_for_two": (replace(JOB, speed=1.1, slower={NORM: 1 / 1.1, GELU: 1 / 1.1}), None),
        "slow_and_short": (replace(JOB, speed=1.3), list.pop),
    }
    for number, (name, (job, change)) in enumerate(others.items(), 20):
        write(folder / "others" / name, job, number, change)
    warehouse = ingested(folder, *(folder / "in").iterdir(), labels={"set": "nights"})
    warehouse.ingest(*(folder / "others").iterdir(), jobs=1)
    return warehouse


@pytest.mark.parametrize(
    ("run", "words"), [*((name, words) for name, (_, words) in FAULTS.items()), ("cut_off", "is cut off")]
)
def test_an_incomplete_run_does_not_pass(warehouse, run, words):
    for check in (warehouse.check(run, baseline="night5"), warehouse.check(run)):
        assert (check.verdict, words in check.reason) == ("cannot_tell", True), check.reason


def test_diff_does_not_call_it_faster(warehouse):
    diff = warehouse.diff("night5", "one_rank_missing")
    assert (diff.verdict, diff.phases[0].verdict, diff.change_pct < -15) == ("cannot_tell", "cannot_tell", True)


@pytest.mark.parametrize(
    ("baseline", "run", "verdict"),
    [
        ("night5", "fused", "pass"),
        ("night5", "graph", "pass"),
        ("night5", "half_the_layers", "cannot_tell"),
        (None, "half_the_layers", "cannot_tell"),
        ("night5", "slow_and_short", "regression"),
        ("none_on_any_rank", "night5", "cannot_tell"),
    ],
)
def test_optimisations_pass_and_regressions_stand(warehouse, baseline, run, verdict):
    assert warehouse.check(run, baseline=baseline, where=None if baseline else {"set": "nights"}).verdict == verdict


@pytest.mark.parametrize(
    ("new_class", "new_us", "is_less_work"),
    [
        pytest.param("elementwise", 2, True, id="a fill"),
        pytest.param("matmul", 2, True, id="a tiny product"),
        pytest.param("normalization", 400, True, id="another layer norm"),
        pytest.param("attention", 200, False, id="flash attention, twenty times as fast"),
        pytest.param("matmul", 1000, False, id="lower precision"),
        pytest.param("other", 2000, False, id="a fused kernel of no known class"),
    ],
)
def test_a_new_kernel_replaces_work_only_if_it_could_have_done_it(new_class, new_us, is_less_work):
    """Four of eight matrix products are gone, which took 4,000 µs, and their softmax with them."""
    kept = [Kernel("matmul", 8, 4, 8000 * US, 4000 * US), Kernel("reduction", 4, 2, 600 * US, 300 * US)]
    assert bool(less_work([*kept, Kernel(new_class, 0, 1, 0, new_us * US)])) == is_less_work


def test_incomplete_runs_are_no_baseline(warehouse):
    check = warehouse.check("night13")
    assert check.baseline_runs == [*(f"night{n}" for n in range(6)), "night12"]
    assert (check.verdict, check.uniform_pct) == ("regression", pytest.approx(10, abs=0.5))
    assert [(one.name, one.before, one.after) for one in check.version_changes] == [("cuda_driver", "12.4", "12.8")]


def test_incomplete_runs_are_no_improvement_and_leave_the_date_open(warehouse):
    (change,) = warehouse.trend(where={"set": "nights"})
    assert (change.run, change.diff_runs) == ("night12", ("night5", "night12"))
    date, uniform, versions = remarks(change)
    assert date.endswith("to night12.")
    assert uniform.startswith("All kernels slowed alike, by about 10%")
    assert versions == "Changed with it: the driver's CUDA 12.4 → 12.8."


@pytest.mark.parametrize(("run", "is_uniform"), [("night12", True), ("slow_gemm", False), ("slow_but_for_two", False)])
def test_kernels_slow_alike_only_if_all_do(warehouse, run, is_uniform):
    assert (warehouse.diff("night5", run).uniform_pct is not None) == is_uniform


def test_the_inputs_of_the_topic_gate_also_when_pruned(tmp_path):
    warehouse = ingested(tmp_path, *(Path(__file__).parents[1] / "faults/inputs/gate").iterdir())
    assert command("check", "no_kernels", "--baseline", "before", "-w", warehouse.path).returncode == 3
    warehouse.prune(before="2100-01-01")
    assert rows(warehouse, "SELECT count(*) FROM run_versions JOIN runs USING (run) WHERE is_pruned") == [(3,)]
    for run in ("no_kernels", "ranks_lost"):
        check = warehouse.check(run, baseline="before", strict=True)
        assert (check.verdict, check.exit_code) == ("cannot_tell", 1)


def test_a_spike_in_another_kernel_is_not_the_run_to_diff(tmp_path):
    """From night 7 on, the matrix product takes 300 µs more. On night 6, the norm alone does, or 900 µs."""
    for spike in (3, 7):
        for number in range(11):
            slower = {GEMM: 1.2} if number >= 7 else {NORM: spike} if number == 6 else {}
            write(tmp_path / "in" / f"{spike}-{number}", Job(steps=3, slower=slower, gpu=f"GPU {spike}"), number)
    changes = ingested(tmp_path, *(tmp_path / "in").iterdir()).trend()
    assert [(c.run, c.earliest_run, c.latest_run, c.diff_runs) for c in changes] == [
        ("3-6", "3-6", "3-7", ("3-5", "3-7")),
        ("7-7", "7-6", "7-7", ("7-5", "7-7")),
    ]
