"""A tuning loop that reuses a run's name must not get the mean of its before and after for an answer."""

import tracewh
from support import command
from support.jobs import write_steps
from tracewh.report.summary import headline


def test_a_second_capture_under_one_name_is_said_and_does_not_pass(tmp_path):
    """The second capture is 3% slower than the baseline, but the mean of the two is within 2%."""
    warehouse = tracewh.open(tmp_path / "traces.wh")
    warehouse.ingest(write_steps(tmp_path / "before.json", {"gemm": 1000}, 0), run="before")
    first = warehouse.ingest(write_steps(tmp_path / "after.json", {"gemm": 1000}, 1), run="after")
    assert [trace.joined for trace in first.added] == [False]
    assert warehouse.check("after", baseline="before").verdict == "pass"

    again = write_steps(tmp_path / "after.json", {"gemm": 1030}, 2)
    assert "now holds both" in command("ingest", again, "--run", "after", "-w", warehouse.path).stderr
    assert "the mean of traces that differ" in headline(warehouse.summary("after"))
    found = warehouse.check("after", baseline="before")
    assert (found.verdict, "from 1.00 ms to 1.03 ms" in found.reason) == ("cannot_tell", True)
