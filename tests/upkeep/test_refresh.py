"""A stored trace is corrected from its facts, and a correction never passes for a change in the job."""

import shutil
from datetime import datetime

import duckdb
import pytest

from samples.simulate import Job, write_job
from support import CORPUS, REPOSITORY, SAMPLES, ingested, needs_corpus, rows, value
from support.jobs import night
from support.state import folder_of
from tracewh import versions
from tracewh.build import catch_up, summarising
from tracewh.derive import secrets

STEPS = "SELECT name[:7], count(*) FROM steps GROUP BY ALL"


def digests(warehouse):
    tables = [view.name for view in warehouse.views() if view.storage in ("trace", "gathered")]
    return warehouse.read(lambda c: {t: c.execute(f"SELECT sum(hash(t)) FROM {t} t").fetchone() for t in tables})


@pytest.mark.parametrize(
    "paths",
    [
        [SAMPLES / name for name in ("pytorch", "nsight-compute", "nsight-systems", "rocm", "rpd", "xla")],
        pytest.param(
            [
                CORPUS / "kineto" / name
                for name in ("merged-4rank", "rocm-mi250-small", "mixed-spelling", "cupti-range")
            ],
            marks=needs_corpus,
        ),
    ],
    ids=["samples", "corpus"],
)
def test_deriving_again_from_the_stored_facts_gives_the_same_tables(paths, tmp_path):
    warehouse = ingested(tmp_path, *paths)
    before = digests(warehouse)
    done = warehouse.refresh(step_pattern="")
    assert (done.derived, digests(warehouse)) == (done.traces, before)


def test_a_new_step_pattern_needs_no_source_and_is_kept(tmp_path):
    trace = write_job(tmp_path / "a", Job(steps=3))
    warehouse = ingested(tmp_path, trace)
    trace.unlink()
    warehouse.refresh(step_pattern="forward")
    assert (rows(warehouse, STEPS), warehouse.refresh().derived) == ([("forward", 3)], 0)
    assert value(warehouse, "SELECT options ->> 'step_pattern' FROM stored_traces") == "forward"
    warehouse.refresh(step_pattern="")
    assert rows(warehouse, STEPS) == [("Profile", 3)]


def test_reread_keeps_what_the_user_said_and_names_what_it_cannot_read(tmp_path, monkeypatch):
    files = [write_job(tmp_path / "in" / name, Job(steps=3, seed=n, noise=0.1)) for n, name in enumerate("abc")]
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "in", "a.json")
    with monkeypatch.context() as patch:
        patch.setattr(versions, "of_reader", lambda _: 0)
        warehouse = ingested(tmp_path, packed, *files[1:], step_pattern="forward")
    warehouse.label("packed", {"k": "v"}, rename="mine", time="2024-05-06")
    files[1].unlink()
    write_job(tmp_path / "in" / "c", Job(steps=2))
    done = warehouse.refresh(reread=True)
    assert (done.reread, sorted(left.reason for left in done.not_reread)) == (1, ["it has changed", "it is gone"])
    assert rows(warehouse, "SELECT labels, time FROM runs WHERE run = 'mine'") == [({"k": "v"}, datetime(2024, 5, 6))]
    assert rows(warehouse, STEPS) == [("forward", 9)]
    assert rows(warehouse, "SELECT run, what FROM stale_traces ORDER BY run") == [("b", "reader"), ("c", "reader")]


def test_a_change_of_method_is_no_change_in_the_job(tmp_path):
    """By the new rules, most of the compute is communication."""
    nights = [write_job(tmp_path / f"{n:02}", Job(steps=3, seed=n, noise=0.001, time=night(n))) for n in range(10)]
    warehouse = ingested(tmp_path, *nights[:6])
    (warehouse.path / "kernel_classes.toml").write_text('[[rule]]\nclass = "communication"\npattern = "gemm"\n')
    warehouse.ingest(nights[6:], jobs=1)
    trend, check = warehouse.trend("compute_ns"), warehouse.check("06")
    assert (list(trend), trend.series[0].spikes, check.verdict) == ([], [], "cannot_tell")
    assert "tracewh refresh" in check.reason
    assert any("tracewh refresh" in warning for warning in trend.series[0].warnings)
    assert value(warehouse, "SELECT count(*) FROM caveats WHERE code = 'stale'") == 6
    assert warehouse.refresh().reclassified == 6
    assert (warehouse.trend("compute_ns").series[0].warnings, warehouse.check("06").verdict) == ([], "pass")


def test_ranks_that_arrive_one_by_one_do_not_cost_a_whole_run_each(tmp_path, monkeypatch):
    monkeypatch.setattr(catch_up, "SMALL_RUN_EVENTS", 0)
    ranks = sorted(write_job(tmp_path / "job", Job(steps=3, ranks=5, slow_rank=2)).iterdir())
    summarise, sizes = summarising.runs_summarised, []
    monkeypatch.setattr(summarising, "runs_summarised", lambda *a: sizes.append(len(a[3])) or summarise(*a))
    for number, rank in enumerate(ranks, 1):
        warehouse = ingested(tmp_path, rank, run="job")
        # Opened as without tracewh, since `database()` would first compute what is missing.
        with duckdb.connect(warehouse.path / "warehouse.duckdb", read_only=True) as shell:
            found = [finding for (finding,) in shell.execute("SELECT finding FROM findings").fetchall()]
            stale = shell.execute("SELECT DISTINCT what FROM stale_traces").fetchall()
        assert (found == ["not_computed"], ("findings",) in stale) == (number == 3, number == 3)
    assert (sizes, found[0]) == ([2, 4, 5], "straggler")
    (trace_id,) = warehouse.remove(value(warehouse, "SELECT trace_id FROM traces WHERE rank = 2")).trace_ids
    assert (value(warehouse, "SELECT count(*) FROM findings WHERE finding = 'straggler'"), len(trace_id)) == (0, 16)


def test_a_reader_that_finds_other_work_is_not_compared_with_the_earlier(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(versions, "of_reader", lambda _: 0)
        warehouse = ingested(tmp_path, write_job(tmp_path / "a", Job(steps=3)))
    warehouse.ingest(write_job(tmp_path / "b", Job(steps=3, layers=4)))
    check = warehouse.check("b", baseline="a")
    assert (check.verdict, "--reread" in check.reason) == ("cannot_tell", True)
    warehouse.refresh(run="a", reread=True)
    assert warehouse.check("b", baseline="a").verdict == "regression"


def test_refresh_removes_secrets_that_an_earlier_release_stored(tmp_path):
    def holders():
        query = "SELECT args::VARCHAR AS text FROM events UNION ALL SELECT metadata FROM traces"
        return value(warehouse, f"SELECT count(*) FROM ({query}) WHERE contains(text, 'never-store')")

    with pytest.MonkeyPatch.context() as earlier:
        earlier.setitem(versions.DERIVATIONS, "secrets", 0)
        earlier.setattr(secrets, "without_secrets", lambda value, _: value)
        warehouse = ingested(tmp_path, REPOSITORY / "tests/faults/inputs/secrets_in_args.json")
    assert holders() > 0
    old = folder_of(warehouse, "secrets_in_args")
    warehouse.refresh()
    assert (holders(), old.exists()) == (0, False)
