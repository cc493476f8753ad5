"""Stalls that recur count in a run's figures and in comparisons. A single spike does not."""

import pytest

from support import ingested, value
from support.jobs import kernel, launch, night, span, write_trace


def stalling(stalls_us, steps=20, step_us=1000):
    """Before its one kernel, a step waits for its loader as long as `stalls_us` says for its number."""
    events, now = [], 10
    for number in range(steps):
        stall = stalls_us.get(number, 0)
        events.append(span("user_annotation", f"ProfilerStep#{number}", now, stall + step_us))
        events.append(
            span("user_annotation", "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", now, stall)
        )
        events += [launch(now + stall + 1, number + 1), kernel("gemm", now + stall + 5, step_us - 10, number + 1)]
        now += stall + step_us
    return events


def every(period, stall_us, first=2):
    return dict.fromkeys(range(first, 100, period), stall_us)


RUNS = {
    "steady": stalling({}),
    "spike": stalling({9: 30_000}),
    "spike_over_two_steps": stalling({9: 5000, 10: 4000}),
    "slow_start": stalling({0: 3000, 1: 3000, 2: 2500}),
    "two_hiccups": stalling({4: 300, 13: 300}),
    "every_fourth": stalling(every(4, 10_000)),
    "every_fourth_again": stalling(every(4, 10_001)),
    "every_fourth_halved": stalling(every(4, 5000)),
    "every_fourth_longer": stalling(every(4, 10_000), steps=23),
    "every_fourth_and_a_spike": stalling(every(4, 2000) | {9: 90_000}, steps=21),
    "every_tenth": stalling(every(10, 600), steps=30),
    "twice": stalling(every(10, 8000)),
    "all_but_every_fifth": stalling({n: 4000 for n in range(20) if n % 5 != 2}),
    "at_random": stalling(dict.fromkeys((1, 2, 7, 15, 16), 10_000)),
    "at_random_again": stalling(dict.fromkeys((4, 12, 14), 10_000)),
    "bad_luck": stalling({3: 900, 6: 1100, 7: 700}, steps=30),
    "three_small": stalling(dict.fromkeys((3, 8, 15), 190)),
    "three_slightly_larger": stalling(dict.fromkeys((3, 8, 15), 230)),
}
NIGHTS = [
    *(stalling(dict.fromkeys((3, 8, 15), 180 + n)) for n in range(6)),
    stalling(dict.fromkeys((3, 8, 15), 235)),
    stalling(every(4, 1000)),
]


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stalls")
    for name, events in RUNS.items():
        write_trace(folder / "in" / f"{name}.json", *events)
    for number, events in enumerate(NIGHTS):
        keys = {"baseTimeNanoseconds": int(night(number).timestamp()) * 10**9}
        write_trace(folder / "in/night" / f"{number}.json", *events, deviceProperties=[{"id": 0, "name": "N"}], **keys)
    return ingested(folder, folder / "in")


@pytest.mark.parametrize(
    ("run", "step_us"),
    [
        *((run, 1000) for run in ("steady", "spike", "spike_over_two_steps", "slow_start", "two_hiccups")),
        ("every_fourth", 3500),
        ("every_fourth_and_a_spike", 1500),
        ("every_tenth", 1060),
        ("twice", 1800),
        ("all_but_every_fifth", 4200),
    ],
)
def test_the_main_metric(warehouse, run, step_us):
    assert value(warehouse, "SELECT value FROM run_metrics WHERE is_main AND run = $1", run) == 1000 * step_us


def test_the_stalls_are_charged_to_their_cause_and_only_a_spike_to_slow_steps(warehouse):
    def cost_us(run, finding):
        query = "SELECT coalesce(sum(cost_ns), 0) / 1000 FROM findings WHERE run = $1 AND finding = $2"
        return value(warehouse, query, run, finding)

    assert cost_us("every_fourth", "input_bound") == pytest.approx(50_000, rel=0.01)
    assert cost_us("every_fourth", "slow_steps") == 0
    assert cost_us("spike", "slow_steps") == pytest.approx(30_000, rel=0.01)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("every_fourth", "steady", "faster"),
        ("steady", "every_fourth", "slower"),
        ("every_fourth", "every_fourth_halved", "faster"),
        ("at_random", "steady", "faster"),
        ("at_random", "three_slightly_larger", "faster"),
        ("twice", "steady", "faster"),
        ("steady", "spike", "same"),
        ("steady", "bad_luck", "same"),
        ("steady", "every_tenth", "slower"),
        ("every_fourth", "every_fourth_longer", "same"),
        ("at_random_again", "at_random", "same"),
        ("three_small", "three_slightly_larger", "same"),
    ],
)
def test_diff(warehouse, before, after, verdict):
    assert warehouse.diff(before, after).verdict == verdict


def test_diff_says_that_a_spike_is_gone(warehouse):
    """The mean step goes from 2.5 to 1 ms."""
    assert warehouse.diff("spike", "steady").warnings[0].startswith("the mean of all steps fell by 60.0%")


def test_the_gate(warehouse):
    assert warehouse.check("every_fourth", baseline="steady").verdict == "regression"
    assert warehouse.check("spike", baseline="steady").verdict == "pass"
    assert warehouse.check("every_fourth_again", baseline="every_fourth").verdict == "pass"
    # The mean step rose by 0.8%, which is just enough for the slow steps to count.
    assert warehouse.check("night/6").verdict == "pass"
    failed = warehouse.check("night/7")
    assert (failed.verdict, failed.metric, failed.after) == ("regression", "step_wall_ns", 1_250_000)
