"""What `diff` prints says each thing once, and nothing that has no meaning."""

import pytest

from support import ingested
from support.jobs import kernel, launch, span, write_trace
from tracewh.report.changes import diff_blocks, how_text
from tracewh.report.screen import Heading, Table


def on_the_host(path, **operators):
    """Five steps of unequal length, in which these operators follow one another for their microseconds."""
    events, now = [], 0
    for step, rest in enumerate((100, 300, 200, 150, 250)):
        events.append(span("user_annotation", f"ProfilerStep#{step}", now, sum(operators.values()) + rest))
        for name, duration in operators.items():
            events.append(span("cpu_op", f"aten::{name}", now, duration))
            now += duration
        now += rest
    return write_trace(path, *events)


def server(path):
    """Every third step has no request to serve."""
    events = []
    for step in range(12):
        start, requests = 1000 * step, 4 * (step % 3 != 1)
        events.append(span("user_annotation", f"execute_context_0(0)_generation_{requests}({requests})", start, 900))
        events += [launch(start + 10, step + 1), kernel("attention", start + 20, 800, step + 1)] if requests else []
    return write_trace(path, *events)


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diff_text")
    before, after = on_the_host(folder / "a.json", mm=1000, relu=2), on_the_host(folder / "b.json", mm=2000)
    return ingested(folder, before, after, server(folder / "server.json"))


def test_a_cpu_trace_has_its_operators_once(warehouse):
    blocks = list(diff_blocks(warehouse.diff("a", "b")))
    assert [b.text for b in blocks if isinstance(b, Heading) and b.text.startswith("By ")] == ["By operator"]
    assert sum(row[-1].startswith("aten::mm") for b in blocks if isinstance(b, Table) for row in b.rows) == 1


def test_what_is_gone_or_new_is_not_within_noise(warehouse):
    for runs, expected in (("ab", "gone"), ("ba", "new")):
        assert [how_text(c) for c in warehouse.diff(*runs).causes if c.name == "aten::relu"] == [expected]


def test_the_steps_in_which_a_server_has_no_work_are_no_metric(warehouse):
    assert "idle" in {row["phase"] for row in warehouse.show("phase_summary", runs="server")}
    assert [m.metric for m in warehouse.diff("server", "server").metrics if m.metric.startswith("phase.")] == []
