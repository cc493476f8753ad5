"""The whole corpus in one warehouse: what every view says of itself, and figures known from elsewhere."""

from types import SimpleNamespace

import pytest

from support import needs_corpus
from support.views import CATALOG, VIEWS
from tracewh.catalog.storage_sql import comparable

pytestmark = needs_corpus
US = 1_000
MS = 1_000_000
NEED_MORE = {"_dispatches", "_unnamed_loads", "_own_peaks", "_graph_matches", "_replayed_steps"}
NEED_MORE |= {"kernel_lines", "_worst_lines"}  # The corpus has no report of Nsight Compute.
NEED_MORE |= {"pipeline_stages", "_stages"}  # Nor a pipeline.
NEED_MORE |= {"memory_fragmentation", "memory_growth", "out_of_memory"}  # Nor a memory snapshot.
NEED_MORE |= {"regressions"}  # Nor a history.
NEED_MORE |= {"_mixed_captures"}  # Nor a run that mixes a before and an after.


def findings_of(corpus, run):
    query = f"SELECT finding, cost_ns, cost_pct FROM findings WHERE run LIKE '%{run}%' ORDER BY cost_ns DESC"
    return {finding: SimpleNamespace(ns=ns, pct=pct) for finding, ns, pct in corpus.rows(query)}


def test_grains_and_checks_hold_and_no_duration_is_negative(corpus):
    assert corpus.broken == []


def test_no_view_is_empty(corpus):
    empty = {view.name for view in VIEWS if corpus.rows(f"SELECT count(*) FROM {view.name}") == [(0,)]}
    # These need a timeline and counters in one run.
    assert empty <= {"counter_matches", "kernel_limiters", "stale_traces"} | NEED_MORE


@pytest.mark.parametrize(
    "summary", [s for s in CATALOG.stored_as("summary") if s.name != "finding_gains"], ids=lambda summary: summary.name
)
def test_a_stored_summary_equals_its_view(corpus, summary):
    cells = ", ".join(map(comparable, summary.columns))
    stored, fresh = (f"SELECT {cells} FROM {name} ORDER BY ALL" for name in (summary.name, summary.afresh))
    assert corpus.rows(stored) == corpus.rows(fresh)


WHOLES = {
    "causes make up a step": (
        "SELECT trace_id, pid, device, step, sum(duration_ns) FROM time_ledger GROUP BY ALL",
        "SELECT trace_id, pid, device, step, wall_ns FROM step_breakdown",
    ),
    "gaps make up idle time": (
        "SELECT trace_id, pid, device, sum(duration_ns) FROM idle_gaps GROUP BY ALL",
        "SELECT trace_id, pid, device, sum(idle_ns) AS ns FROM step_breakdown GROUP BY ALL HAVING ns > 0",
    ),
    "slices make up a window": (
        "SELECT DISTINCT trace_id, pid, step, wall_ns FROM step_breakdown",
        "SELECT trace_id, pid, step, wall_ns FROM step_summary WHERE compute_ns IS NOT NULL",
    ),
    "operators make up GPU work": (
        "SELECT trace_id, sum(gpu_ns) FROM operator_summary WHERE gpu_ns IS NOT NULL GROUP BY ALL",
        "SELECT trace_id, sum(duration_ns) FROM gpu_work GROUP BY ALL",
    ),
    "shapes make up a kernel": (
        "SELECT trace_id, basis, name, sum(total_ns) FROM kernel_shapes GROUP BY ALL",
        "SELECT trace_id, basis, name, total_ns FROM kernel_summary WHERE basis <> 'aggregate'",
    ),
    "waits have a cause": (
        "SELECT run, sum(caused_wait_ns) FROM stragglers WHERE caused_wait_ns IS NOT NULL GROUP BY ALL",
        "SELECT run, sum(if(is_bubble, 0, wait_ns - skew_ns)) FROM _collective_waits GROUP BY ALL",
    ),
}


@pytest.mark.parametrize(("parts", "wholes"), WHOLES.values(), ids=WHOLES)
def test_parts_add_up(corpus, parts, wholes):
    assert set(corpus.rows(parts)) == set(corpus.rows(wholes)) != set()


def test_no_time_is_charged_twice(corpus):
    assert corpus.rows("SELECT run FROM findings GROUP BY run HAVING sum(cost_pct) > 100.000001") == []


def test_gpu_time_gives_the_figures_of_holistic_trace_analysis(corpus):
    found = corpus.rows(
        "SELECT span_ns, idle_ns, compute_ns, comm_ns, round(comm_overlap_pct, 2) FROM gpu_time "
        "WHERE run LIKE '%dlrm-8rank' AND rank < 2 ORDER BY rank"
    )
    assert found == [
        (13009 * US, 6419 * US, 1034 * US, 5798 * US, 4.50),
        (18749 * US, 6428 * US, 1246 * US, 11336 * US, 2.47),
    ]


def test_the_h100_page_is_gpu_bound_and_its_long_queue_no_overhead(corpus):
    page = "run LIKE '%h100_training_gist_page'"
    ((compute_pct,),) = corpus.rows(f"SELECT pct(compute_ns, wall_ns) FROM typical_step WHERE {page}")
    ((queue_ns,),) = corpus.rows(f"SELECT median(queue_ns) FROM launch_overhead WHERE {page}")
    assert compute_pct > 99
    assert queue_ns > 10 * MS
    found = findings_of(corpus, "h100_training_gist_page")
    assert sum(finding.pct for name, finding in found.items() if name not in ("old_architecture", "top_kernel")) < 3


def test_the_mi300x_paste_loses_181_ms_once(corpus):
    name, cost = next(iter(findings_of(corpus, "mi300x_matmul_table_paste").items()))
    assert (name, round(cost.ns / MS)) == ("one_off_cost", 181)


@pytest.mark.parametrize(
    ("run", "first", "misreading"),
    [
        ("no-metadata-old", "one_off_cost", "allocation"),  # the first cudaMalloc makes the context
        ("llama-prefill-graph", "unexplained_idle", "slow_host"),  # two graphs' kernels were not recorded
        ("jax-gfx950-attention", "partial_wave", "slow_host"),  # the capture starts ten seconds early
        ("backlog-graphs-a100", "gpu_stall", "one_off_cost"),  # the first step is long with earlier work
    ],
)
def test_what_only_looks_like_a_fault(corpus, run, first, misreading):
    found = findings_of(corpus, run)
    assert next(iter(found)) == first
    assert misreading not in found or found[misreading].pct < 1
