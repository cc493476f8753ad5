"""The replay on real traces: its laws, and its predictions against real changes."""

import pytest

from support import needs_corpus, needs_pairs, run_like
from support.laws import broken_laws

pytestmark = needs_corpus
INCOMPLETE = ["backlog-graphs-a100", "llama-decode", "llama-prefill-graph", "mtia", "unified-memory"]
"""Each lacks work that ran: a graph's kernels, another process's, or page faults."""
LOADER = ("kineto-2021-06", {"ranges": {"DataLoader": 1.4 / 69}}, 125_900_000)
GRAPH = ("eager", {"graphs": True}, 902_500)  # the median interval between its launches, in the raw trace


def test_the_laws_hold_on_every_timeline(corpus):
    runs, broken, refused = corpus.warehouse.read(broken_laws)
    assert len(runs) > 40
    assert broken == {}
    assert [run for run in refused if not any(part in run for part in INCOMPLETE)] == []


@needs_pairs
@pytest.mark.parametrize(("run", "change", "truth_ns"), [GRAPH, LOADER])
def test_a_real_change_lies_in_the_range_and_within_six_percent(corpus, run, change, truth_ns):
    found = corpus.warehouse.whatif(run_like(corpus.warehouse, run), **change)
    assert found.low_ns <= truth_ns <= found.high_ns
    assert found.after_ns == pytest.approx(truth_ns, rel=0.06)


@needs_pairs
@pytest.mark.parametrize(
    ("run", "change", "truth_ns"),
    [
        GRAPH,
        pytest.param(*LOADER, marks=pytest.mark.xfail(reason="the run with workers has a slower host", strict=True)),
    ],
)
def test_within_five_percent(corpus, run, change, truth_ns):
    found = corpus.warehouse.whatif(run_like(corpus.warehouse, run), **change)
    assert found.after_ns == pytest.approx(truth_ns, rel=0.05)


def test_a_run_with_graphs_is_not_told_to_use_them(corpus):
    graphed = "SELECT run FROM runtime_calls WHERE name LIKE '%GraphLaunch%' AND step IS NOT NULL"
    told = corpus.rows(
        f"SELECT contains(advice, 'capture') FROM findings WHERE run IN ({graphed}) "
        "AND finding IN ('launch_bound', 'kernel_gaps')"
    )
    assert set(told) == {(False,)}
    assert corpus.rows(f"FROM finding_gains WHERE change = 'as one graph' AND run IN ({graphed})") == []
    ranked = corpus.warehouse.whatif(run_like(corpus.warehouse, "vllm-graph")).opportunities
    assert ranked
    assert "--graphs" not in [one.flags for one in ranked]


def test_a_host_that_is_steps_ahead_still_needs_its_own_time(corpus):
    """Its steps take 16.8, 15.95 and 15.89 ms, without a sync or a call of over 19 µs."""
    run = run_like(corpus.warehouse, "ddp-rocm")
    assert corpus.warehouse.whatif(run, classes={"communication": 0}).after_ns == pytest.approx(15.9e6, rel=0.02)
    assert corpus.warehouse.whatif(run, host=1.5).after_ns == pytest.approx(1.5 * 15.9e6, rel=0.02)
