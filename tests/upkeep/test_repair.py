"""`verify` finds damage in the warehouse itself, and `--set-aside` loses nothing that was still there."""

import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tracewh
from samples.simulate import Job
from support import command, rows, value
from support.jobs import night, of_jobs, write_kernels
from support.places import OnDisk, in_a_bucket, on_both
from support.state import KEPT, batch_of, content, folder_of, relative, said, summaries

RUNS = {"n0", "n1", "n2", "n3"}


def file_of(place, run, summary):
    warehouse = place.open()
    (name,) = place.find(f"{relative(warehouse, batch_of(warehouse, run))}/{summary}-*")
    return name


def kept_aside(place):
    return [place.read(name) for name in place.find("set_aside/*")]


@in_a_bucket
@pytest.mark.parametrize("pattern", ["traces/*/events.parquet", "log/*1.parquet", "batches/*/findings-*.parquet"])
@pytest.mark.parametrize("how", ["truncate", "flip"])
def test_a_damaged_cache_is_no_damage(place, pattern, how):
    def everything():
        return summaries(place.open()), rows(place.open(), "SELECT sum(hash(e)) FROM events e")

    before, stored = everything(), place.find("[tbl]*/*")
    place.harm_cached(place.find(pattern)[0], how)
    assert place.open().verify(set_aside=True).problems == []
    place.harm_cached(place.find(pattern)[0], how, 0.5)
    assert (everything(), place.find("[tbl]*/*")) == (before, stored)


@in_a_bucket
def test_a_cache_does_not_hide_damage(place):
    assert place.open().verify().ok
    place.delete(*place.find("traces/*"), *place.find("batches/*"))
    assert {problem.run for problem in place.open().verify().problems if problem.is_lost} == RUNS


@in_a_bucket
def test_an_object_that_is_restored_by_hand_is_fetched_again(place):
    name = file_of(place, "n0", "findings")
    before, good = summaries(place.open()), place.read(name)
    place.forget(), place.harm(name, "flip")
    with pytest.raises(tracewh.TracewhError, match="is damaged; `tracewh verify`"):
        summaries(place.open())
    place.write(name, good)
    assert summaries(place.open()) == before


@in_a_bucket
@pytest.mark.parametrize("share", [0.6, 0.01])
def test_verify_stays_within_the_cache(place, monkeypatch, share):
    bound, sizes = share * sum(map(len, place.files().values())), []
    monkeypatch.setenv("TRACEWH_CACHE_GB", str(bound / 1e9))
    root, log_bytes = place.open().path, sum(len(place.read(name)) for name in place.find("log/*.parquet"))

    def measure(method, path):
        try:
            sizes.append(sum(file.stat().st_size for file in root.rglob("*.parquet")))
        except FileNotFoundError:
            return

    place.proxy.spoil = measure
    found = place.open().verify()
    assert (found.ok, found.traces, max(sizes) <= bound + log_bytes) == (True, 5, True)
    assert (found.not_recomputed, sum(map(len, place.cached().values())) <= bound) == (0 if share > 0.5 else 5, True)


@in_a_bucket
def test_a_store_that_fails_is_not_taken_for_damage(place):
    before = place.find("[tbl]*/*")
    place.proxy.spoil = lambda method, path: 403 if method == "GET" and "events.parquet" in path else None
    with pytest.raises(tracewh.TracewhError, match="denied"):
        place.open().verify(set_aside=True)
    assert place.find("[tbl]*/*") == before


@in_a_bucket
def test_a_prune_that_overlaps_a_verify_is_no_damage(place):
    before, other = summaries(place.open()), place.open()
    place.forget()

    def prune_first(method, path):
        if method == "GET" and "record.json.gz" in path and place.proxy.spoil is prune_first:
            place.proxy.spoil = lambda method, path: None
            other.prune(night(9))

    place.proxy.spoil = prune_first
    found = place.open().verify(set_aside=True)
    assert (found.problems, value(other, "SELECT count(*) FROM runs WHERE is_pruned")) == ([], 4)
    assert summaries(place.open()) == before


@on_both
@pytest.mark.parametrize("how", ["truncate", "flip", "delete"])
def test_pruned_runs_lose_only_the_summary_that_is_damaged(place, how):
    warehouse, others = place.open(), [name for name in KEPT if name != "queue_summary"]
    before = summaries(warehouse, others)
    warehouse.prune(night(3))
    left = place.harm(file_of(place, "n0", "queue_summary"), how)
    with pytest.raises(tracewh.TracewhError, match="verify --set-aside"):
        warehouse.refresh()
    found = warehouse.verify(set_aside=True)
    assert (warehouse.run_names(), summaries(warehouse, others), found.set_aside) == (RUNS, before, [])
    assert found.lost == [f"run n{n}: its queue_summary; its other summaries are kept" for n in range(3)]
    assert (how == "delete" or left in kept_aside(place), warehouse.verify().problems) == (True, [])
    assert rows(warehouse, "SELECT DISTINCT run FROM queue_summary") == [("n3",)]
    with pytest.raises(tracewh.TracewhError, match="n0 lost its queue_summary"):
        rows(warehouse, "FROM queue_summary WHERE run = 'n0'")
    assert "summary_lost" in [caveat["code"] for caveat in warehouse.summary("n0")["caveats"]]


def test_whichever_summary_a_pruned_run_loses_no_command_says_that_all_is_well(place, tmp_path):
    """They are lost one after the other, until nothing is left."""
    warehouse = place.open()
    warehouse.prune(night(1))
    for name in ("findings", "kernel_summary", "step_summary", "_run_figures", "_parts", "traces"):
        place.harm(file_of(place, "n0", name), "flip")
        assert warehouse.verify(set_aside=True).remaining == []
        done = command("summary", "n0", "-w", warehouse.path)
        assert (done.returncode, "lost to damage" in done.stdout, "Nothing that" in done.stdout) == (0, True, False)
        warehouse.site(tmp_path / "site")
    assert rows(warehouse, "SELECT finding FROM findings WHERE run < 'n1'") == [("not_computed",)]
    with pytest.raises(tracewh.TracewhError, match="n0 lost its"):
        warehouse.diff("n0", "n2")
    place.delete(*place.find(f"{relative(warehouse, batch_of(warehouse, 'n0'))}/*"))
    assert (len(warehouse.verify(set_aside=True).set_aside), warehouse.run_names()) == (1, RUNS - {"n0"})


def test_a_change_has_no_causes_if_one_side_has_lost_its_parts(places, tmp_path):
    jobs = {f"n{n}": Job(steps=3, speed=1.2 if n == 6 else 1, noise=0.002, seed=n, time=night(n)) for n in range(7)}
    place = places().fill(of_jobs(tmp_path, **jobs).path)
    place.open().prune(night(6))
    assert {cause.change for cause in place.open().check("n6").causes if cause.kind == "kernel"} == {"slower"}
    place.harm(file_of(place, "n0", "_parts"), "delete")
    place.open().verify(set_aside=True)
    assert (place.open().check("n6").verdict, place.open().check("n6").causes) == ("regression", [])


def test_a_summary_that_follows_from_the_others_is_not_lost(place, monkeypatch):
    monkeypatch.setattr("tracewh.build.sources.LARGE_FILE_EVENTS", 0)  # as for a large run
    warehouse, before = place.open(), summaries(place.open())
    warehouse.prune(night(3))
    place.harm(file_of(place, "n0", "_run_values"), "flip")
    place.harm(file_of(place, "n0", "_split"), "flip")
    assert (warehouse.verify(set_aside=True).lost, summaries(warehouse)) == ([], before)


@on_both
def test_a_trace_is_set_aside_with_its_entry_and_summaries(place):
    warehouse = place.open()
    warehouse.label("n2", {"commit": "9f3c"})
    folder, findings = (
        relative(warehouse, folder_of(warehouse, "n2")),
        rows(warehouse, "FROM findings WHERE run = 'n2'"),
    )
    place.harm(f"{folder}/events.parquet", "truncate")
    left = [place.read(name) for name in place.find(f"{folder}/*")]
    found = warehouse.verify(set_aside=True)
    assert (len(found.lost), warehouse.run_names(), warehouse.verify().ok) == (1, RUNS - {"n2"}, True)
    assert [data for data in left if data not in kept_aside(place)] == []
    (entry,), (kept,) = place.find("set_aside/*/entry.json"), place.find("set_aside/*/findings-*")
    assert (b"9f3c" in place.read(entry), len(pq.read_table(pa.BufferReader(place.read(kept))))) == (
        True,
        len(findings),
    )


@on_both
@pytest.mark.parametrize("twin_too", [False, True])
def test_pruned_runs_outlive_a_damaged_checkpoint(place, twin_too):
    warehouse = place.open()
    warehouse.label("n0", {"commit": "9f3c"}, rename="first")
    warehouse.prune(night(3))
    warehouse.refresh()
    before = said(warehouse), summaries(warehouse)
    (checkpoint,) = place.find("log/*-*.parquet")
    left = place.harm(checkpoint, "flip")
    place.delete(*place.find("log/*-*.copy") if twin_too else ())
    place.forget()
    found = warehouse.verify(set_aside=True)
    assert ((said(warehouse), summaries(warehouse)), len(found.lost)) == (before, twin_too)
    assert (left in kept_aside(place), warehouse.verify().problems) == (True, [])


@on_both
def test_a_lost_newest_commit_is_an_error_and_comes_back(place):
    place.open().label("n3", {"commit": "9f3c"}, rename="last")
    before = said(place.open())
    place.delete(place.find("log/*.parquet")[-1])
    assert not place.open().verify().ok
    for act in (said, lambda warehouse: warehouse.label("n0", {"a": "b"})):
        with pytest.raises(tracewh.TracewhError, match="is missing; `tracewh verify --set-aside`"):
            act(place.open())
    assert (place.open().verify(set_aside=True).lost, said(place.open())) == ([], before)


@on_both
def test_what_a_restored_log_does_not_know_is_never_cleared_away(place, tmp_path, monkeypatch):
    monkeypatch.setattr("tracewh.store.in_bucket.ABANDONED_SECONDS", -10)
    old = {name: place.read(name) for name in place.find("log/*")}
    place.open().ingest(write_kernels(tmp_path / "late.json", 9), jobs=1)
    place.open().prune(night(1))
    before = said(place.open()), summaries(place.open())
    place.delete(*set(place.find("log/*")) - old.keys())
    place.open().prune(night(0))
    assert {problem.run for problem in place.open().verify().problems} == {"late", "n0"}
    found = place.open().verify(set_aside=True)
    assert ((said(place.open()), summaries(place.open())), found.lost, found.remaining) == (before, [], [])


@on_both
def test_without_any_log_the_batches_bring_back_what_was_not_removed(place):
    warehouse = place.open()
    warehouse.prune(night(2))
    warehouse.remove("n0", "n2")
    before = said(warehouse), summaries(warehouse)
    place.delete(*place.find("log/*"))
    warehouse.verify(set_aside=True)
    assert ((said(warehouse), summaries(warehouse)), warehouse.verify().problems) == (before, [])


def test_without_log_and_batches_the_folders_are_enough(place):
    totals = sorted(rows(place.open(), "SELECT trace_id, sum(total_ns) FROM kernel_summary GROUP BY ALL"))
    place.delete(*place.find("log/*"), *place.find("batches/*"))
    place.open().verify(set_aside=True)
    assert sorted(rows(place.open(), "SELECT trace_id, sum(total_ns) FROM kernel_summary GROUP BY ALL")) == totals


def test_two_pruned_runs_are_not_joined_when_a_rename_is_lost(place):
    warehouse = place.open()
    warehouse.prune(night(1))
    warehouse.label("n0", rename="old")
    warehouse.label("n2", rename="n0")
    warehouse.prune(night(3))
    findings = sorted(rows(warehouse, "SELECT finding, cost_ns FROM findings"))
    place.delete(*place.find("log/*"))
    warehouse.verify(set_aside=True)
    assert sorted(rows(warehouse, "SELECT traces FROM runs")) == [(1,), (1,), (1,), (2,)]
    assert sorted(rows(warehouse, "SELECT finding, cost_ns FROM findings")) == findings


@on_both
@pytest.mark.parametrize("how", ["delete", "flip"])
def test_prune_mends_a_summary_while_it_still_can(place, how):
    before = summaries(place.open())
    place.harm(file_of(place, "n0", "kernel_summary"), how)
    place.forget()
    assert place.open().prune(night(9)).runs == sorted(RUNS)
    assert (summaries(place.open()), place.open().verify().problems) == (before, [])


def test_a_run_whose_summaries_cannot_be_mended_keeps_its_events(place):
    warehouse = place.open()
    folder = relative(warehouse, folder_of(warehouse, "n0"))
    place.harm(file_of(place, "n0", "kernel_summary"), "delete")
    place.harm(f"{folder}/events.parquet", "flip")
    with pytest.raises(tracewh.TracewhError, match=r"run n0 is damaged.*keeps its events"):
        warehouse.prune(night(9))
    assert (rows(warehouse, "SELECT run FROM runs WHERE NOT is_pruned"), bool(place.find(f"{folder}/*"))) == (
        [("n0",)],
        True,
    )


@pytest.mark.parametrize("pattern", ["batches/*/kernel_summary-*", "log/*1.parquet"])
def test_no_flipped_bit_reads_back_as_other_rows(place, pattern):
    (name,), chance = place.find(pattern), random.Random(0)
    good, expected = place.read(name), content(place.open())
    for _ in range(150):
        position = chance.randrange(len(good))
        place.write(name, good[:position] + bytes([good[position] ^ 1 << chance.randrange(8)]) + good[position + 1 :])
        try:
            assert content(place.open()) == expected
        except tracewh.TracewhError as error:
            assert "tracewh verify" in str(error)


def test_a_file_cannot_pass_for_another(place, tmp_path):
    place.open().ingest(write_kernels(tmp_path / "late.json", 9), jobs=1)
    place.write(file_of(place, "n0", "kernel_summary"), place.read(file_of(place, "late", "kernel_summary")))
    with pytest.raises(tracewh.TracewhError, match="is damaged"):
        place.open().sql("FROM kernel_summary")


def test_summaries_are_not_computed_from_damaged_events(place):
    warehouse = place.open()
    file = folder_of(warehouse, "n0") / "kernels.parquet"
    pq.write_table(pq.read_table(file).slice(1), file)
    place.write("queries/mine.sql", b"-- storage: summary\nSELECT run, count(*) AS n FROM kernels GROUP BY run")
    with pytest.raises(tracewh.TracewhError, match=r"kernels.parquet is damaged"):
        rows(warehouse, "FROM mine")
    warehouse.refresh()
    assert rows(warehouse, "SELECT n FROM mine WHERE run = 'n0'") == [(3 * 8,)]


def test_the_command_says_what_was_lost(place):
    place.open().prune(night(1))
    place.harm(file_of(place, "n0", "peak_memory"), "truncate")
    first, second, third = (command("verify", "-w", place.location, *flags) for flags in ([], ["--set-aside"], []))
    assert (first.returncode, second.returncode, third.returncode) == (1, 0, 0)
    assert "LOST     run n0: its peak_memory; its other summaries are kept" in second.stderr


def test_a_lost_mark_is_named(nights, tmp_path):
    place = OnDisk(shutil.copytree(nights.path, tmp_path / "wh"))
    place.delete("tracewh.json")
    for act in (lambda: place.open().verify(), lambda: place.open().ingest(tmp_path)):
        with pytest.raises(tracewh.TracewhError, match=r'restore it, or write \{"format":2\}'):
            act()


def test_refresh_leaves_the_findings_of_a_run_with_a_damaged_rank(place):
    warehouse, before = place.open(), summaries(place.open())
    place.harm(f"{relative(warehouse, folder_of(warehouse, 'n1'))}/events.parquet", "flip")
    with pytest.raises(tracewh.TracewhError, match="run n1 is damaged"):
        warehouse.refresh()
    assert summaries(warehouse) == before
