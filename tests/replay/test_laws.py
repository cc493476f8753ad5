"""The laws of the replay on programs that are drawn at random, and the checks that make it refuse."""

import random

import pytest

from samples import machine
from samples.machine import AUTOGRAD, COMPUTE, MAIN, SIDE
from support import ingested, rows
from support.jobs import kernel, launch, span, write_trace
from support.laws import broken_laws
from tracewh.replay import hidden_waits

PROGRAMS = 40


def drawn(dice):
    def some_kernels():
        stream, thread = dice.choice([COMPUTE, COMPUTE, SIDE]), dice.choice([MAIN, AUTOGRAD])
        one = machine.kernel(dice.choice("abc"), dice.choice([5, 80, 900]), stream, thread, dice.choice([5, 60]))
        return machine.repeated(dice.randint(1, 6), one)

    others = [("sync", MAIN), ("poll",), ("free",), ("load", 700), ("copy", 300), ("feed", 3)]
    others += [machine.wait(SIDE, COMPUTE), machine.wait(COMPUTE, SIDE)]
    operations = [machine.kernel("first", 50), machine.kernel("side", 50, SIDE)]
    for _ in range(dice.randint(1, 6)):
        operations += [*some_kernels(), dice.choice(others)]
    return 1, operations


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    with pytest.MonkeyPatch.context() as patch:
        for seed in range(PROGRAMS):
            patch.setitem(machine.PROGRAMS, f"drawn{seed}", drawn(random.Random(seed)))
        for program in machine.PROGRAMS:
            machine.write(folder / "in" / program, program, machine.Change())
    return ingested(folder, folder / "in")


def test_the_laws_hold_without_a_refusal(warehouse):
    runs, broken, refused = warehouse.read(broken_laws)
    assert (len(runs), broken, refused) == (PROGRAMS + len(machine.PROGRAMS), {}, [])


def test_a_model_that_takes_polling_for_work_breaks_one_and_refuses(warehouse, monkeypatch):
    monkeypatch.setattr(hidden_waits, "LONG_NS", 10**12)
    assert "polling/rank0" in warehouse.read(broken_laws)[1]["a busy GPU is not bound by the host"]
    assert "the GPU is busy for 9" in warehouse.whatif("polling/rank0", host=0).reason


def steps_with_a_pause(path, kernels_us, pause_us):
    """Each step launches one kernel, and the host is then silent."""
    events, now = [], 0
    for step, duration in enumerate(kernels_us):
        wall = pause_us(duration)
        events += [span("user_annotation", f"ProfilerStep#{step}", now, wall)]
        events += [launch(now + 10, step + 1), kernel("gemm", now + 15, duration, step + 1)]
        now += wall
    return write_trace(path, *events)


def test_the_error_is_large_where_the_model_is_wrong(tmp_path):
    """The host sleeps for 1.8 times as long as the kernel ran, which no graph has. The other job's host does not."""
    kernels_us = [1000, 1000, 1200, 1020, 1180, 1040, 1160, 1000, 1200, 1010]
    steps_with_a_pause(tmp_path / "in" / "tied.json", kernels_us, lambda duration: 1.8 * duration)
    steps_with_a_pause(tmp_path / "in" / "free.json", kernels_us, lambda duration: 5000)
    warehouse = ingested(tmp_path, tmp_path / "in")
    tied, free = (warehouse.whatif(run, kernels={"gemm": 0.5}) for run in ("tied", "free"))
    # Each of the nine later steps is predicted from the one before: the differences add up to 1,360 of 9,810.
    assert tied.model_error_pct == pytest.approx(100 * 1360 / 9810, abs=0.1)
    assert (tied.after_ns, tied.exit_code) == (None, 3)
    assert rows(warehouse, "SELECT DISTINCT run, gain_ns IS NULL FROM finding_gains ORDER BY 1") == [
        ("free", False),
        ("tied", True),
    ]
    assert (free.model_error_pct, free.after_ns) == (0, 5_000_000)


def test_a_single_step_cannot_be_checked(tmp_path):
    steps_with_a_pause(tmp_path / "one.json", [1000], lambda duration: 5000)
    found = ingested(tmp_path, tmp_path / "one.json").whatif("one", kernels={"gemm": 0.5})
    assert found.model_error_pct is None
    assert "could not be checked" in found._repr_html_()


def test_a_bound_is_only_said_where_nothing_could_be_faster(warehouse):
    assert warehouse.whatif("backlog/rank0", kernels={"gemm": 0.5}).is_bound
    assert not warehouse.whatif("streams/rank0", kernels={"gemm": 0.5}).is_bound
    assert not warehouse.whatif("threads/rank0", no_sync="Synchronize").is_bound
