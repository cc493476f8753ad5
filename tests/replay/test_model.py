"""The replay against a machine that shares no code with it, and is run again with the change."""

import json
from unittest import mock

import numpy as np
import pytest

import tracewh
from samples import machine
from support import command, ingested, rows
from support.fuzzing import needs_helpers
from support.jobs import kernel, launch, span, write_trace
from tracewh import native
from tracewh.replay import margins, sweep
from tracewh.replay.changes import Scenario
from tracewh.replay.graph import Edge, Graph
from tracewh.replay.model import Model
from tracewh.replay.outcome import outcome
from tracewh.replay.wishes import wishes

NO_WISHES = {"kernels": (), "classes": (), "ranges": (), "host": None, "no_sync": (), "graphs": False, "fix_rank": None}


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    for program, recorded in {case[0]: case[1] for case in machine.CASES.values()}.items():
        machine.write(folder / "in" / program, program, recorded)
    # The host launches at 10 and 30 µs; one kernel runs from 15 to 115, the next to 166, and a sync ends at 170.
    work = launch(10, 1), kernel("first", 15, 100, 1), launch(30, 2), kernel("second", 116, 50, 2)
    step = span("user_annotation", "ProfilerStep#1", 0, 200), launch(40, 3, "cudaDeviceSynchronize", 130)
    write_trace(folder / "in" / "paper.json", *work, *step)
    ahead = launch(10, 1), kernel("long", 15, 100, 1), span("user_annotation", "ProfilerStep#1", 0, 20)
    write_trace(folder / "in" / "ahead.json", *ahead)
    holes = [event for n in range(1, 9) for event in (launch(n, n), kernel("k", 100 + 2000 * n * (n > 1), 100, n))]
    write_trace(folder / "in" / "holes.json", *holes, span("user_annotation", "ProfilerStep#1", 0, 20))
    return ingested(folder, folder / "in")


def run_of(program):
    return program if program == "ranks" else f"{program}/rank0"


def error_pct(warehouse, case):
    """Of the reading that is nearer to the truth, without any margin."""
    program, _, wanted, changed = machine.CASES[case]

    def predicted(connection):
        scenario = Scenario(Model(connection))
        for wish in wishes(**NO_WISHES | wanted):
            wish.apply(scenario, connection)
        with mock.patch.object(margins, "HIDDEN", 0):
            return outcome(scenario, 0)

    found, truth = warehouse.read(predicted, [run_of(program)]), machine.run(program, changed)[1]
    return 100 * abs(np.clip(truth, found.low_ns[0], found.high_ns[0]) / truth - 1)


def drop_edges(patch, kinds):
    link = Graph.link

    def without(graph, own, source, *rest):
        link(graph, own, np.full_like(source, -1) if own in kinds else source, *rest)

    patch.setattr(Graph, "link", without)


@pytest.mark.parametrize("case", machine.CASES)
def test_a_change_is_predicted_within_two_percent(warehouse, case):
    assert error_pct(warehouse, case) < 2


@pytest.mark.parametrize(
    ("kind", "case"),
    [
        (Edge.GAP, "a faster host"),
        (Edge.CALL, "a faster loader"),
        (Edge.BLOCKING, "backward work on another thread"),
        (Edge.BACKPRESSURE, "a full queue"),
        (Edge.LAUNCH, "a faster loader"),
        (Edge.STAGING, "a copy that waits for the stream"),
        (Edge.STREAM, "a slower kernel behind a slow host"),
        (Edge.WAIT, "a kernel hidden behind another stream"),
        (Edge.WORK, "a full queue"),
        (Edge.RESUME, "a host that polls"),
        (Edge.ARRIVAL, "a slow rank mended"),
        (Edge.TRANSFER, "faster kernels on all ranks"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_each_kind_of_edge_is_needed(warehouse, monkeypatch, kind, case):
    drop_edges(monkeypatch, {kind, Edge.POSSIBLE_WAIT} if kind == Edge.WAIT else {kind})
    assert error_pct(warehouse, case) > 2


def test_a_step_ends_with_its_last_kernel(warehouse, monkeypatch):
    assert warehouse.whatif("ahead", kernels={"long": 0.5}).after_ns == 65_000
    drop_edges(monkeypatch, {Edge.ORDER})
    assert warehouse.whatif("ahead", kernels={"long": 0.5}).after_ns != 65_000


def test_waits_that_the_trace_only_allows_widen_the_range(warehouse):
    found = warehouse.whatif("streams/rank0", kernels={"gelu": 3, "gemm": 0.1, "side": 4})
    truth = machine.run("streams", machine.Change({"gelu": 3, "gemm": 0.1, "side": 4}))[1]
    assert found.low_ns * 0.98 <= truth <= found.high_ns * 1.02


def test_the_path_on_paper(warehouse):
    found = rows(
        warehouse, "SELECT bound, duration_ns // 1000, name FROM critical_path WHERE run = 'paper' ORDER BY start_ns"
    )
    assert found == [
        *(("host", 10, "cudaLaunchKernel"), ("host", 1, "cudaLaunchKernel"), ("latency", 4, "first")),
        *(("compute", 100, "first"), ("latency", 1, "second"), ("compute", 50, "second")),
        *(("latency", 4, "cudaDeviceSynchronize"), ("host", 30, None)),
    ]


def test_a_steps_path_adds_up_to_its_wall_time(warehouse):
    paths = rows(warehouse, "SELECT trace_id, step, sum(duration_ns) FROM critical_path GROUP BY ALL ORDER BY ALL")
    assert paths == rows(warehouse, "SELECT trace_id, step, wall_ns FROM step_summary ORDER BY ALL")


def test_the_ranking_and_the_gain_beside_a_finding(warehouse):
    ranked = warehouse.whatif("threads/rank0")
    gains = {one.finding: -one.change_pct for one in ranked.opportunities}
    assert list(gains.values()) == sorted(gains.values(), reverse=True)
    truth = 100 * (1 - machine.run("threads", machine.Change(syncs=False))[1] / ranked.before_ns)
    assert gains["blocking_sync"] == pytest.approx(truth, abs=2)
    (finding,) = (f for f in warehouse.summary("threads/rank0")["findings"] if f["finding"] == "blocking_sync")
    assert finding["gain_pct"] == pytest.approx(truth, abs=2)
    assert "<svg" in ranked._repr_html_()


def test_mistakes_are_usage_errors_that_suggest_names(warehouse):
    for wanted, message in [
        ({"kernels": "secnd=0.5"}, "matches nothing.*second"),
        ({"kernels": {"(": 0.5}}, "missing"),
        ({"classes": {"communication": -1}}, "from 0"),
        ({"fix_rank": 3}, "two or more ranks"),
    ]:
        with pytest.raises(tracewh.UsageError, match=message):
            warehouse.whatif("paper", **wanted)


def test_the_command_refuses_what_the_model_cannot_explain(warehouse):
    done = command("whatif", "holes", "--host", "0", "-w", warehouse.path, "--format", "json")
    assert (done.returncode, json.loads(done.stdout)["after_ns"]) == (3, None)
    assert "nothing that was recorded" in done.stderr


@needs_helpers
def test_the_compiled_loops_are_the_python_ones(monkeypatch):
    random = np.random.default_rng(0)
    first = np.append(0, np.cumsum(random.integers(0, 4, 300))).astype(np.int32)
    source, recorded = random.integers(0, 300, first[-1]).astype(np.int32), random.integers(0, 99, 300)
    target, lag = np.repeat(np.arange(300), np.diff(first)), random.integers(-5, 50, first[-1])

    def everything():
        order = sweep.in_order(first, source)
        place = np.argsort(order)
        time, winner = sweep.sweep(
            order, first, source, np.where(place[source] < place[target], lag, sweep.DROPPED), recorded
        )
        path = sweep.walk_back(order[-20:].copy(), np.full(20, 30), source, winner, time)
        return [values.tolist() for values in (order, time, winner, path)]

    compiled = everything()
    monkeypatch.setattr(native, "library", lambda: None)
    assert compiled == everything()
