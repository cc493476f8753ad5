"""Nesting, launches, operators and steps, on traces small enough to work out."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.jobs import kernel, launch, span
from support.reading import read_content
from tracewh.derive.classes import KernelRules, call_class, short_name
from tracewh.errors import TracewhError


def derived(*events, **options):
    (trace,) = read_content(json.dumps({"traceEvents": events}).encode(), **options)
    return trace


def by_name(rows, column):
    return {row["name"]: row[column] for row in rows}


def test_self_time_is_what_children_leave():
    events = derived(
        span("cpu_op", "inner", 20, 10),
        span("cpu_op", "outer", 10, 100),
        span("cpu_op", "innermost", 22, 3),
        span("cpu_op", "second", 50, 25),
        span("cpu_op", "elsewhere", 20, 10, tid=2),
    )["events"]
    assert by_name(events, "self_ns") == {
        "outer": 65_000,
        "inner": 7_000,
        "innermost": 3_000,
        "second": 25_000,
        "elsewhere": 10_000,
    }
    ids, parents = by_name(events, "event_id"), by_name(events, "parent_id")
    assert (parents["innermost"], parents["second"], parents["elsewhere"]) == (ids["inner"], ids["outer"], None)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.integers(1, 400), min_size=1, max_size=24, unique=True), st.randoms(), st.sampled_from([3, 1000]))
def test_parents_equal_brute_force_in_any_order_and_window(edges, random, window):
    stack, ranges = [], []
    for time in sorted(edges):
        if stack and random.random() < 0.5:
            ranges.append((stack.pop(), time))
        else:
            stack.append(time)
    ranges += [(start, 1000 - start) for start in stack]
    random.shuffle(ranges)
    events = derived(*(span("cpu_op", str(a), a, b - a) for a, b in ranges), window=window)["events"]
    names = {event["event_id"]: int(event["name"]) for event in events}
    expected = {a: max((c for c, d in ranges if c < a and b < d), default=None) for a, b in ranges}
    assert {int(event["name"]): names.get(event["parent_id"]) for event in events} == expected


@pytest.mark.parametrize("window", [2, 1000])
def test_work_belongs_to_the_step_and_operator_of_its_launch(window):
    trace = derived(
        span("user_annotation", "ProfilerStep#4", 10, 20),
        span("user_annotation", "ProfilerStep#5", 40, 20),
        span("cpu_op", "aten::linear", 11, 10),
        span("cpu_op", "aten::mm", 12, 5),
        launch(13, 1),
        launch(35, 2, "cudaGraphLaunch", tid=2),  # between the ranges, on another thread
        launch(41, 0),
        kernel("late", 500, 5, 1),
        kernel("node a", 510, 5, 2),
        kernel("node b", 520, 5, 2),
        kernel("id zero", 45, 5, 0),
        window=window,
    )
    assert by_name(trace["kernels"], "step") == {"late": 4, "node a": 4, "node b": 4, "id zero": None}
    assert by_name(trace["kernels"], "op_name") == {"late": "aten::mm", "node a": None, "node b": None, "id zero": None}
    assert len(trace["correlations"]) == 3
    assert [(step["step"], step["duration_ns"]) for step in trace["steps"]] == [(4, 30_000), (5, 20_000)]


def test_the_largest_device_number_is_a_device_like_any_other():
    trace = derived(launch(10, 1), span("kernel", "k", 20, 5, device=2**31 - 1))
    assert [(row["device"], row["pid"]) for row in trace["kernels"]] == [(2**31 - 1, "1")]


def test_an_id_that_two_processes_use_links_to_neither():
    trace = derived(launch(10, 7, pid=1), launch(11, 7, pid=2), kernel("k", 20, 5, 7))
    assert trace["correlations"] == []
    assert "ambiguous_launch" in {note["code"] for note in trace["diagnostics"]}


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [
        ([("Step 7", 10, 5), ("Step 9", 20, 5)], [7, 9]),
        ([("iteration", 10, 5), ("iteration", 20, 5)], [0, 1]),
        ([("Step 1", 10, 5), ("Step 1", 20, 5)], [0, 1]),
        ([("Step 1", 10, 50), ("ProfilerStep#8", 20, 5)], [8]),
        ([("Step 1", 10, 50), ("iteration 2", 20, 5)], [1]),
        ([("Optimizer.step#SGD.step", 10, 5), ("my Step 3 warm-up", 20, 5)], []),
    ],
)
def test_step_numbers(ranges, expected):
    trace = derived(*(span("user_annotation", *one) for one in ranges))
    assert [step["step"] for step in trace["steps"]] == expected


def test_short_names_and_classes_of_calls():
    assert short_name("void at::native::(anonymous namespace)::fill<4, std::pair<int, int> >(int, float)") == "fill"
    names = (
        "cuLaunchKernelEx",
        "hipMemcpyAsync",
        "cudaStreamSynchronize",
        "cudaMalloc",
        "hipModuleLoad",
        "cudaGetDevice",
    )
    assert [call_class(name) for name in names] == ["launch", "copy", "sync", "alloc", "module_load", "other"]


def test_own_rules_come_first_and_faults_name_their_file(tmp_path):
    rules = tmp_path / "kernel_classes.toml"
    rules.write_text('[[rule]]\nclass = "moe"\npattern = "grouped_gemm"\n')
    assert [KernelRules.load(tmp_path).classify(name) for name in ("grouped_gemm", "sgemm_nt")] == ["moe", "matmul"]
    rules.write_text('[[rule]]\nclass = "moe"\npattern = "("\n')
    with pytest.raises(TracewhError, match=r"kernel_classes\.toml"):
        KernelRules.load(tmp_path)


def test_stacks_are_numbered_as_their_work_comes():
    """So the same trace gives the same rows in any process."""
    names = [f"operator {letter}" for letter in "qwertyuiop"]
    events = []
    for number, name in enumerate(names, 1):
        start = 100 * number
        events += [span("cpu_op", name, start, 50), launch(start + 10, number), kernel("k", start + 20, 5, number)]
    assert [(row["stack_id"], row["stack"]) for row in derived(*events)["_stacks"]] == list(enumerate(names))
