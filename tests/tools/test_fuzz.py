"""A short run of the fuzzer, and proof that it notices a fault."""

from random import Random

import fuzz
from fuzzing.cases import samples_by_parser, write_case
from fuzzing.trial import judge
from tracewh import ingestors
from tracewh.ingestors import torch_table

SAMPLES = samples_by_parser()


def test_every_parser_has_samples():
    only_refusing = {"execution_traces", "unreadable", "unrecognised"}
    assert set(SAMPLES) == set(ingestors.registry()) - only_refusing | {"packing"}


def test_damaged_samples_give_a_refusal_or_a_valid_trace(tmp_path):
    for parser, captures in SAMPLES.items():
        for number in range(5):
            write_case(captures, Random(f"{parser} {number}"), tmp_path / f"{parser}-{number}")
    verdict = judge(sorted(tmp_path.iterdir()), views=False)
    assert verdict.failures == []
    assert 0 < verdict.accepted < 5 * len(SAMPLES)


def test_one_case_of_each_failure_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(torch_table, "classify", lambda *_: 1 / 0)
    options = fuzz.Options(tmp_path, seconds=0, seed=1, batch=4, views=False)
    ((kept, message),) = fuzz.fuzz("torch_table", SAMPLES["torch_table"], options).failures.items()
    assert "ZeroDivisionError at ingestors/torch_table/__init__.py" in message
    assert list((tmp_path / "torch_table").iterdir()) == [kept]
    assert list(kept.rglob("*.txt"))


def test_an_invalid_table_is_traced_to_its_case(tmp_path, monkeypatch):
    total = torch_table._total
    monkeypatch.setattr(torch_table, "_total", lambda row, kind: total(row, kind) | {"total_ns": 1 - row.calls})
    for case, calls in (("a", 1), ("b", 2), ("c", 1)):
        (tmp_path / case).mkdir()
        (tmp_path / case / "table").write_text(f"Name Self CPU # of Calls\naten::{case} 1.000us {calls}\n")
    (failure,) = judge(sorted(tmp_path.iterdir()), views=False).failures
    assert (failure.message, failure.case) == ("totals: total_ns >= 0", tmp_path / "b")
