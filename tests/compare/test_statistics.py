import random

import pytest

from benchmarks import histories
from support.fuzzing import needs_helpers
from tracewh import native
from tracewh.compare import gate
from tracewh.compare.levels import fit


@pytest.mark.parametrize(
    ("values", "starts"),
    [
        ([10] * 3 + [11] * 3, [0, 3]),
        ([10] * 9 + [13] + [10] * 9, [0]),
        ([10] * 10 + [13] * 2, [0]),
        ([10] * 10 + [13] * 6 + [10] * 10, [0, 10, 16]),
        ([10] * 3 + [13] * 3 + [10] * 3, [0]),
        ([100] * 20 + [101.5] * 20, [0]),
        ([10] * 8 + [30] + [10] * 2 + [9] * 9, [0, 11]),
        ([0] * 5 + [3] * 5, [0, 5]),
        ([0] * 10, [0]),
        ([7], [0]),
    ],
)
def test_levels(values, starts):
    assert fit(values).starts == starts


@pytest.mark.parametrize("spike", [10.5, 12, 15])
@pytest.mark.parametrize("nights_before", [1, 2, 3])
def test_a_spike_before_a_regression_does_not_move_its_date(spike, nights_before):
    values = [10] * 14 + [11] * 8
    values[14 - nights_before] = spike
    found = fit(values)
    assert (found.starts, found.start_ranges) == ([0, 14], [(13 if nights_before == 1 else 14, 14)])


@pytest.mark.parametrize(("before", "after"), [(8, 6), (20, 10)])
def test_a_clean_step_seldom_has_an_uncertain_date(before, after):
    """The step is thirty times the noise, and there is no spike."""
    noise = random.Random(0)
    fits = [fit([level * noise.gauss(1, 0.005) for level in [100] * before + [115] * after]) for _ in range(600)]
    assert sum(any(first != last for first, last in one.start_ranges) for one in fits) < 0.015 * len(fits)


def test_spikes_are_for_the_worse():
    """The run at 11 is a spike before a regression of a time. In a rate, the 10 after it is one after a gain."""
    values = [10] * 12 + [11, 10] + [11] * 8
    assert (fit(values).starts, fit(values, is_more_better=True).starts) == ([0, 14], [0, 12])


def test_a_spike_and_two_slow_runs_are_no_level_yet():
    assert fit([10] * 12 + [11, 10, 11, 11]).starts == [0]


def test_flat_histories_seldom_raise_an_alarm_and_steps_are_found():
    assert histories.false_change_rate(histories.our_changes, 300) <= 0.02
    assert histories.found_step_rate(histories.our_changes, 300) >= 0.95


@pytest.mark.parametrize("earlier_runs", [10, 30])
def test_the_gates_error_rates(earlier_runs):
    assert histories.verdict_rates(1500, 0, earlier_runs)["regression"] <= 0.01
    assert histories.verdict_rates(300, 0.06, earlier_runs)["regression"] >= 0.95


def test_after_a_lasting_change_the_new_level_is_the_baseline():
    assert gate.baseline_of([10] * 20 + [12] * 2).value == 10
    assert gate.baseline_of([10] * 20 + [12] * 3).value == 12
    assert gate.baseline_of([10] * 4) is None


@pytest.mark.parametrize(
    ("change", "noise", "verdict"),
    [
        (1.9, 0, "pass"),
        (2.1, 0, "regression"),
        (2.5, 1, "pass"),
        (0, 10, "cannot_tell"),
        (50, 10, "regression"),
        (-50, 10, "pass"),
    ],
)
def test_verdicts(change, noise, verdict):
    assert gate.judge(change, noise, 3 * noise, 2.0) == verdict


@needs_helpers
def test_the_compiled_fit_equals_the_reference(monkeypatch):
    chance = random.Random(0)
    histories = [
        [round(chance.gauss(100 + 4 * (run // chance.choice([7, 40]) % 2), 1), digits) for run in range(length)]
        for length in (6, 7, 30, 200)
        for digits in (0, 6)
    ]
    compiled = list(map(fit, histories))
    monkeypatch.setattr(native, "library", lambda: None)
    assert compiled == list(map(fit, histories))
