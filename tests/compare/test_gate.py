"""The gate passes only what it compared: phases, budgets, work without steps, and runs that are too recent."""

import json

import pytest

import tracewh
from support import command, ingested
from support.jobs import kernel, launch, night, span, write_trace


def served(prefill_us=3000, batches=(8,) * 10, prefills=2, jitter=0):
    steps = [("step[EXTEND bs=2 toks=512]", prefill_us * (n + 1)) for n in range(prefills)]
    return marked([*steps, *((f"step[DECODE bs={batch}]", 500 + 10 * batch + jitter) for batch in batches)])


def trained(every_fourth_us=0, peak=1000):
    memory = {"Device Type": 1, "Device Id": 0, "Addr": 1, "Bytes": peak, "Total Allocated": peak}
    steps = [(f"ProfilerStep#{n}", 1000 + (every_fourth_us if n % 4 == 2 else 0)) for n in range(12)]
    return [*marked(steps), span("cpu_instant_event", "[memory]", 11, 0, **memory) | {"ph": "i"}]


def marked(steps):
    events, now = [], 10
    for number, (name, duration) in enumerate(steps, 1):
        events += [span("user_annotation", name, now, duration + 20), launch(now + 1, number)]
        events.append(kernel("gemm", now + 5, duration + number % 3, number))
        now += duration + 20
    return events


def unmarked(repeats, gap_us=10, duration_us=100):
    names = [f"kernel_{letter}" for letter in "abcdef"] * repeats
    return [kernel(name, 10 + n * (duration_us + gap_us), duration_us + n % 2) for n, name in enumerate(names)]


def unrepeated(count, gap_us=10):
    return [kernel(f"kernel_{'x' * n}", 10 + n * (100 + gap_us), 100) for n in range(count)]


PAIRS = {
    "server": served(),
    "same": served(jitter=1),
    "slow_prefills": served(prefill_us=6000),
    "no_prefills": served(prefills=0),
    "only_prefills": served(batches=()),
    "larger_batches": served(batches=(8, 8, 8, *[32] * 7)),
    "other_batches": served(batches=(32,) * 10),
    "training": trained(),
    "periodic": trained(every_fourth_us=600),
    "slightly_periodic": trained(every_fourth_us=115),
    "more_memory": trained(peak=1500),
    "repeats_17": unmarked(17),
    "repeats_15": unmarked(15, duration_us=115),
    "short": unrepeated(20),
    "long": unrepeated(30),
}
SERIES = {
    "serving": [served(jitter=n % 3, prefill_us=3000 + n % 2 + (3000 if n >= 6 else 0)) for n in range(10)],
    "gaps": [unrepeated(20, gap_us=70 + n % 2 if n >= 6 else 10 + n % 2) for n in range(12)],
    "recent": [unmarked(9, duration_us=130 if n >= 7 else 100 + n % 2) for n in range(9)],
}


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    for name, events in PAIRS.items():
        write_trace(folder / "in" / f"{name}.json", *events)
    for name, nights in SERIES.items():
        for number, events in enumerate(nights):
            keys = {
                "baseTimeNanoseconds": int(night(number).timestamp()) * 10**9,
                "deviceProperties": [{"id": 0, "name": name}],
            }
            write_trace(folder / "in" / name / f"{number}.json", *events, **keys)
    return ingested(folder, folder / "in", labels={"branch": "main"})


@pytest.mark.parametrize(
    ("baseline", "run", "verdict", "words"),
    [
        ("server", "same", "pass", "step_wall_ns"),
        ("server", "slow_prefills", "regression", "phase.prefill.wall_ns"),
        ("server", "no_prefills", "cannot_tell", "only server has the phase prefill"),
        ("server", "larger_batches", "pass", "only the batches that both runs have"),
        ("server", "other_batches", "cannot_tell", "no batch is in both runs"),
        ("training", "periodic", "regression", "step_wall_ns"),
        ("training", "slightly_periodic", "regression", "mean_step_wall_ns"),
        ("training", "more_memory", "pass", "have no budget: peak_memory_bytes +50%"),
        ("repeats_15", "repeats_17", "pass", "it improved, by more than noise can explain"),
        ("repeats_17", "repeats_15", "regression", "step_wall_ns"),
        ("long", "short", "cannot_tell", "30 kernels against 20"),
    ],
)
def test_against_one_run(warehouse, baseline, run, verdict, words):
    found = warehouse.check(run, baseline=baseline)
    assert (found.verdict, words in " ".join([found.metric, found.reason, *found.warnings])) == (verdict, True)


def test_a_metric_that_got_better_is_no_warning(warehouse):
    assert warehouse.check("training", baseline="more_memory").warnings == []


def test_a_failed_check_leads_to_the_cause_of_idle_time(warehouse):
    """Each of the 19 gaps is 60 µs longer."""
    assert sum(one.change_ns for one in warehouse.check("gaps/6", baseline="gaps/0").idle) == 19 * 60_000
    assert "tracewh diff gaps/5 gaps/6" in warehouse.check("gaps/6")._repr_html_()


def test_unlike_phases_get_no_figure(warehouse):
    assert warehouse.diff("only_prefills", "no_prefills").change_pct is None
    found = warehouse.check("no_prefills", baseline="only_prefills")
    assert (found.verdict, found.change_pct) == ("cannot_tell", None)


def test_budgets(warehouse):
    def verdict(run, baseline, *metrics):
        return warehouse.check(run, baseline=baseline, metrics=metrics).verdict

    assert verdict("more_memory", "training", "peak_memory_bytes:40") == "regression"
    assert verdict("more_memory", "training", "peak_memory_bytes:60%") == "pass"
    # Larger batches give more tokens a second, and more of those is better.
    assert verdict("larger_batches", "server", "tokens_per_s") == "pass"
    assert verdict("server", "larger_batches", "tokens_per_s") == "regression"
    with pytest.raises(tracewh.UsageError, match="peak_memory_bytes"):
        verdict("more_memory", "training", "peak_memory:5")


def test_against_history(warehouse):
    slower = warehouse.check("serving/6")
    assert (slower.verdict, slower.metric, slower.causes[0].name) == ("regression", "phase.prefill.wall_ns", "gemm")
    assert warehouse.check("serving/5").verdict == "pass"
    gaps = warehouse.check("gaps/6")
    assert (gaps.verdict, gaps.metric, gaps.causes[0].name) == ("regression", "wall_ns", "idle")
    assert "<table" in gaps._repr_html_()


def test_a_mistyped_selection_fails_a_strict_check(warehouse):
    done = command("check", "serving/5", "--where", "branch=mian", "--strict", "-w", warehouse.path, "--format", "json")
    assert (done.returncode, json.loads(done.stdout)["reason"]) == (
        1,
        "no run has branch=mian; the values of branch are main",
    )


def test_trends_of_phases_of_wall_time_and_of_the_last_nights(warehouse):
    trend = warehouse.trend()
    found = [(change.run, change.metric) for change in trend if change.series.hardware]
    assert sorted(found) == [("gaps/6", "wall_ns"), ("serving/6", "phase.prefill.wall_ns")]
    (series,) = (series for series in trend.series if series.key.hardware == "recent")
    assert (series.spikes, series.recent.run, round(series.recent.change_pct)) == ([], "recent/7", 27)
    assert "Too recent to call" in trend._repr_html_()


def test_the_sql_that_a_diff_names_gives_its_rows(warehouse):
    printed = [(cause.name, cause.change_ns) for cause in warehouse.diff("gaps/0", "gaps/6").causes]
    named = warehouse.sql("SELECT name, change_ns FROM diff_kernels('gaps/0', 'gaps/6') WHERE change_ns <> 0")
    assert printed == named.fetchall() == [("idle", 19 * 60_000)]
