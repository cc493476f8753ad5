"""The one list, and the plan, on jobs that can be worked out on paper."""

import shlex

import pytest

import tracewh
from support import REPOSITORY, command, command_json, ingested
from support.jobs import kernel, launch, span, write_trace
from tracewh.report.summary import gains_above_costs

INPUTS = REPOSITORY / "tests/faults/inputs"
SGEMM = "ampere_sgemm_128x64_tn"


def training_steps():
    """The host loads for 3 ms, launches an fp32 product of 8 ms and a stencil of 5 ms, and waits for them."""
    for step in range(6):
        start, first = 16_020 * step, 2 * step + 1
        yield span("user_annotation", f"ProfilerStep#{step}", start, 16_020)
        yield span("user_annotation", "enumerate(DataLoader)", start, 3000)
        yield from (launch(start + 3000, first), kernel(SGEMM, start + 3005, 8000, first))
        yield from (launch(start + 3010, first + 1), kernel("stencil", start + 11_006, 5000, first + 1))
        yield launch(start + 3020, 100 + step, "cudaDeviceSynchronize", 12_990)


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    others = (INPUTS / name for name in ("costliest_finding_gains_nothing.json", "accumulation_marked_per_batch"))
    return ingested(folder, write_trace(folder / "job.json", *training_steps()), *others)


def test_each_step_of_the_plan_is_on_top_of_the_last_and_can_be_asked_for(warehouse):
    plan = warehouse.whatif("job").plan
    assert [step.finding for step in plan] == ["precision", "input_bound", "top_kernel"]
    assert [step.after_ns for step in plan] == pytest.approx([10.02e6, 7.02e6, 6.02e6], rel=0.01)
    again = command_json("whatif", "job", *shlex.split(plan[-1].flags), "-w", warehouse.path)
    assert again["after_ns"] == plan[-1].after_ns


def test_an_estimate_may_win_more_than_it_says(warehouse):
    found = warehouse.whatif("job", fix="precision")
    assert (found.low_ns < found.after_ns < found.high_ns, found.is_bound) == (True, False)


def test_summary_and_whatif_have_one_list_and_the_first_line_says_it(warehouse):
    findings, ranked = warehouse.summary("job")["findings"], warehouse.whatif("job")
    assert [row["finding"] for row in findings] == [row["finding"] for row in ranked.findings]
    gaining = {row["finding"]: row["gain_pct"] for row in findings if (row["gain_pct"] or 0) >= 0.1}
    assert {one.finding: one.gain_pct for one in ranked.opportunities} == pytest.approx(gaining)
    first_line = command("summary", "job", "-w", warehouse.path).stdout.splitlines()[0]
    assert first_line == "job: 16.0 ms a step. Fix precision first: that gains 37.5%."


@pytest.mark.parametrize(
    ("gain_pct", "cost_pct", "lines"), [(17.2, 16.7, 1), (16.7, 16.7, 0), (None, 5, 0), (5, None, 0)]
)
def test_a_gain_above_its_cost_is_explained(gain_pct, cost_pct, lines):
    assert len(list(gains_above_costs([{"gain_pct": gain_pct, "cost_pct": cost_pct}]))) == lines


def test_a_kernel_can_be_named_by_the_id_that_is_shown(warehouse):
    (shown,) = (row["id"] for row in warehouse.summary("job")["kernels"] if row["name"] == "stencil")
    assert warehouse.whatif("job", kernels={shown: 0.5}).after_ns == pytest.approx(13.52e6, rel=0.01)


def test_a_finding_that_the_run_lacks_cannot_be_fixed(warehouse):
    with pytest.raises(tracewh.UsageError, match=r"--fix straggler matches nothing.*precision"):
        warehouse.whatif("job", fix="straggler")


def test_what_costs_most_and_gains_nothing_is_last_and_says_why(warehouse):
    first, *_, last = warehouse.summary("costliest_finding_gains_nothing")["findings"]
    assert (first["finding"], last["finding"]) == ("slow_host", "exposed_communication")
    assert last["evidence"].endswith("waits for the host")


def test_a_gain_in_every_fourth_step_is_the_whole_jobs(warehouse):
    """A 6 ms all-reduce, in four micro-batches that take 32 ms with it."""
    run = "accumulation_marked_per_batch"
    (found,) = (row for row in warehouse.summary(run)["findings"] if row["finding"] == "exposed_communication")
    asked = warehouse.whatif(run, classes={"communication": 0})
    assert [found["gain_pct"], asked.gain_pct, asked.change_pct] == pytest.approx([19, 19, 0], abs=1)


def test_a_graph_does_not_win_the_start_of_the_runtime(tmp_path):
    """The first launch takes 100 ms. Ten more, 100 µs apart, follow with kernels of 10 µs."""
    events = [kernel("k0", 0, 10, 50), launch(-5, 50), launch(100, 1, duration=100_000), kernel("k1", 100_105, 10, 1)]
    for number in range(2, 12):
        start = 100_000 + 100 * number
        events += [launch(start, number), kernel(f"k{number}", start + 5, 10, number)]
    found = ingested(tmp_path, write_trace(tmp_path / "cold.json", *events)).whatif("cold", graphs=True)
    assert found.after_ns > 99e6


def test_a_first_step_gains_its_own_share_where_steps_differ_much(tmp_path):
    """The host loads for 50, 32 and 70 ms before a kernel of 2 ms, and the first of these steps is the typical one."""
    events, start = [], 0
    for step, loading in enumerate((50_000, 32_000, 70_000)):
        events += [span("user_annotation", f"ProfilerStep#{step}", start, loading + 2020)]
        events += [span("user_annotation", "DataLoader", start, loading), launch(start + loading, step + 1)]
        events += [kernel("k", start + loading + 5, 2000, step + 1)]
        events += [launch(start + loading + 5, 9 + step, "cudaDeviceSynchronize", 2005)]
        start += loading + 2020
    found = ingested(tmp_path, write_trace(tmp_path / "uneven.json", *events)).whatif("uneven", fix="input_bound")
    assert found.after_ns == pytest.approx(2.02e6, rel=0.05)


def test_an_estimate_comes_on_top_of_a_factor(warehouse):
    """The product of 8 ms is halved, and 16 bits take a quarter of the rest."""
    found = warehouse.whatif("job", kernels={"sgemm": 0.5}, fix="precision")
    assert found.after_ns == pytest.approx(9.02e6, rel=0.01)


def test_a_gain_that_another_finding_is_credited_with_is_not_called_no_replay(tmp_path):
    """A step of 10 ms: a pause of 6 ms in a loader, then 100 launches, 40 µs apart, with kernels of 10 µs.

    Hiding the loader gains 60%. A graph runs its kernels while the next batch loads, and so gains 40%.
    """
    events = []
    for step in range(6):
        start = 10_000 * step
        events += [span("user_annotation", f"ProfilerStep#{step}", start, 10_000)]
        events += [span("user_annotation", "enumerate(DataLoader)", start, 6000)]
        for place in range(100):
            at, number = start + 6000 + 40 * place, 100 * step + place + 1
            events += [launch(at, number), kernel("k", at + 5, 10, number)]
    warehouse = ingested(tmp_path, write_trace(tmp_path / "both.json", *events))
    found = {row["finding"]: row for row in warehouse.whatif("both").findings}
    assert found["launch_bound"]["gain_pct"] is None
    assert found["launch_bound"]["shared_gain_pct"] == pytest.approx(40, abs=1)
    assert found["input_bound"]["shared_gain_pct"] is None
    text = " ".join(command("whatif", "both", "-w", warehouse.path).stdout.split())
    assert "launch_bound is ranked by its cost: its replay gains" in text
    assert "no replay" not in text
