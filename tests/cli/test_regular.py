"""Every command takes its options in the same way, and is a method of `Warehouse`."""

import pytest

import tracewh
from support import SAMPLES
from support.jobs import write_kernels
from tracewh.errors import TracewhError, UsageError


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regular")
    opened = tracewh.open(folder / "traces.wh")
    opened.ingest(SAMPLES / "pytorch/decode.json", run="decode", labels={"kind": "nightly"}, time="2025-01-01")
    opened.ingest(write_kernels(folder / "a.json", 5), run="five", labels={"job": "tiny"}, time="2025-01-02")
    return opened


def names(views):
    return [view.name for view in views]


def test_a_search_reads_columns_and_descriptions(warehouse):
    found = names(warehouse.views("bandwidth"))
    assert {"roofline", "transfers", "transfer_summary", "collectives", "collective_summary"} <= set(found)
    assert "labels" not in found


@pytest.mark.parametrize(
    ("words", "best"),
    [("idle gaps", "idle_gaps"), ("Peak  MEMORY", "peak_memory"), ("straggler", "stragglers"), ("oom", "out_of_memory"),
     ("bus bandwidth", "collective_summary"), ("mfu", "step_efficiency"), ("kernels", "kernels"),
     ("why is the GPU idle?", "idle_gaps")],
)  # fmt: skip
def test_the_best_match_comes_first(warehouse, words, best):
    assert warehouse.views(words)[0].name == best


def test_the_list_starts_with_the_dozen_that_answer_most_questions(warehouse):
    listed = warehouse.views()
    assert [view.start_here for view in listed[:13]] == [*range(1, 13), 0]
    assert {"findings", "step_summary", "top_kernels", "caveats"} <= set(names(listed[:12]))
    assert warehouse.views("zebra") == []


def test_runs_have_their_jobs_and_an_inferred_job_selects_them(warehouse):
    assert [(run["run"], run["job"]) for run in warehouse.runs()] == [("decode", "decode"), ("five", "tiny")]
    assert [run["run"] for run in warehouse.runs(where={"job": "decode"})] == ["decode"]
    assert warehouse.runs(where={"kind": "other"}) == []


def test_show_selects_by_name_and_by_label(warehouse):
    assert [row["run"] for row in warehouse.show("kernels", where={"job": "tiny"})] == ["five"]
    assert len(warehouse.show("kernels", runs="decode", limit=2)) == 2
    with pytest.raises(TracewhError, match="nightly"):
        warehouse.show("kernels", where={"kind": "nigthly"})
    with pytest.raises(TracewhError, match="five"):
        warehouse.show("kernels", runs=["five"], where={"kind": "nightly"})
    with pytest.raises(UsageError):
        warehouse.show("kernels", limit=-1)


def test_a_query_does_not_see_python_variables(warehouse):
    with pytest.raises(TracewhError, match="no table or view annotations"):
        warehouse.fetch("FROM annotations", lambda rows: rows.fetchall())
