"""A second `copy` brings the copy up to date, and loses nothing on either side."""

import json

import pytest

import tracewh
from samples.simulate import Job, write_job
from support import command, rows, value
from support.jobs import night, write_kernels
from support.places import on_both
from support.state import batch_of, folder_of, relative, said, summaries

RULES = '[[rule]]\nclass = "{}"\npattern = "gemm"\n'


@pytest.fixture
def backup(place, places):
    other = places()
    place.open().copy(other.location)
    return other


def state(place):
    return said(place.open()), summaries(place.open())


def ranks_with_one_cut_off(folder, warehouse):
    """Returns a function that makes the last rank's file whole."""
    last = sorted(write_job(folder / "job", Job(steps=4, ranks=4, slow_rank=3)).iterdir())[-1]
    trace = json.loads(last.read_text())
    whole = json.dumps(
        {**{key: item for key, item in trace.items() if key != "traceEvents"}, "traceEvents": trace["traceEvents"]}
    )
    last.write_text(whole[: len(whole) // 2])
    assert warehouse.ingest(folder / "job", run="job", jobs=1).ok
    return lambda: (last.write_text(whole), warehouse.ingest(last, jobs=1))


@on_both
def test_a_completed_trace_replaces_the_cut_off_one(places, tmp_path):
    main, backup, older = places(), places(), places()
    complete = ranks_with_one_cut_off(tmp_path, main.open())
    main.open().copy(backup.location), main.open().copy(older.location)
    complete()
    done = main.open().copy(backup.location)
    assert (state(backup), value(backup.open(), "SELECT traces FROM runs"), done.traces) == (state(main), 4, 1)
    assert "replaces" in done.changes[0]
    assert (older.open().copy(main.location).traces, state(main)) == (0, state(backup))


def test_a_cut_off_trace_is_also_found_where_nothing_noted_its_replacement(places, tmp_path):
    cut, fresh = places(), places()
    ranks_with_one_cut_off(tmp_path, cut.open())
    write_job(tmp_path / "job", Job(steps=4, ranks=4, slow_rank=3))
    fresh.open().ingest(tmp_path / "job", run="job", jobs=1)
    fresh.open().copy(cut.location)
    assert rows(cut.open(), "SELECT rank, partial FROM traces ORDER BY rank") == [(n, False) for n in range(4)]
    assert len(cut.find("set_aside/*/events.parquet")) == 1


@on_both
def test_labels_names_and_times_arrive(place, backup):
    warehouse = place.open()
    warehouse.label("n0", {"commit": "9f3c", "draft": "yes"})
    warehouse.prune(night(1))
    warehouse.copy(backup.location)
    warehouse.label("n0", {"commit": "77aa"}, unset=["draft"], time="2024-05-06", rename="spare")
    warehouse.label("n1", rename="n0")
    warehouse.label("spare", rename="n1")
    done = warehouse.copy(backup.location)
    assert ([row[:4] for row in said(backup.open())], summaries(backup.open())) == (
        [row[:4] for row in said(warehouse)],
        summaries(warehouse),
    )
    assert sorted(done.changes) == [
        "updated  run n0: was n1",
        "updated  run n1: was n0; time 2024-05-06 00:00:00; label commit=77aa; label draft is removed",
    ]
    before = backup.find("[tbl]*/*")
    again = warehouse.copy(backup.location)
    assert (again.changes, again.traces, again.already_there, backup.find("[tbl]*/*")) == ([], 0, 5, before)
    assert value(backup.open(), "SELECT count(*) FROM runs WHERE is_pruned") == 0  # events are never given up


def test_what_only_the_target_has_stays(place, backup, tmp_path):
    warehouse, there = place.open(), backup.open()
    there.ingest(write_kernels(tmp_path / "own.json", 5), jobs=1)
    there.label("n2", {"note": "mine"}, rename="renamed")
    warehouse.remove("n0", value(warehouse, "SELECT min(trace_id) FROM traces WHERE run = 'n1'"))
    warehouse.label("n1", rename="both")
    warehouse.label("n2", {"commit": "9f3c"})
    warehouse.ingest(write_kernels(tmp_path / "n0.json", 7), jobs=1)
    (name,) = warehouse.copy(there).renamed.values()
    assert rows(there, "SELECT run, traces, labels FROM runs ORDER BY run") == [
        ("both", 2, {}),
        ("n0", 1, {}),
        (name, 1, {}),
        ("n3", 1, {}),
        ("own", 1, {}),
        ("renamed", 1, {"commit": "9f3c", "note": "mine"}),
    ]
    assert (warehouse.copy(there).changes, there.verify().problems) == ([], [])


@on_both
def test_a_backup_mends_the_warehouse_and_undoes_no_later_edit(place, backup):
    warehouse = place.open()
    warehouse.label("n2", {"commit": "9f3c"}, rename="later")
    place.write("queries/mine.sql", b"SELECT 2")
    before = state(place)
    place.harm(f"{relative(warehouse, folder_of(warehouse, 'later'))}/events.parquet", "flip")
    assert backup.open().copy(warehouse).traces == 1
    assert (state(place), warehouse.verify().problems, rows(place.open(), "FROM mine")) == (before, [], [(2,)])


@on_both
def test_damage_in_the_copy_is_mended(place, places):
    warehouse, backup = place.open(), places()
    warehouse.prune(night(2))
    warehouse.copy(backup.location)
    there = backup.open()
    backup.harm(f"{relative(there, folder_of(there, 'n2'))}/events.parquet", "truncate")
    backup.harm(f"{relative(there, folder_of(there, 'n3'))}/kernels.parquet", "delete")
    backup.harm(backup.find(f"{relative(there, batch_of(there, 'n0'))}/findings-*")[0], "flip")
    backup.harm(backup.find("log/*.parquet")[-1], "flip")
    done = warehouse.copy(there)
    assert (state(backup), there.verify().problems) == (state(place), [])
    assert [name for name in ("n0", "n1", "n2", "n3") if not any(f"run {name}" in line for line in done.changes)] == []


def test_a_lost_summary_comes_back_from_a_backup(place, places):
    warehouse, backup = place.open(), places()
    warehouse.prune(night(2))
    warehouse.copy(backup.location)
    before = state(place)
    for side, name in ((place, "findings"), (backup, "kernel_summary")):
        side.harm(side.find(f"{relative(side.open(), batch_of(side.open(), 'n0'))}/{name}-*")[0], "flip")
        assert side.open().verify(set_aside=True).lost
    backup.open().copy(warehouse), warehouse.copy(backup.location)
    assert (state(place), state(backup)) == (before, before)
    assert value(warehouse, "SELECT count(*) FROM caveats WHERE code = 'summary_lost'") == 0


@on_both
def test_damage_in_the_source_is_not_passed_on(place, places):
    warehouse, backup = place.open(), places()
    warehouse.remove("n0")
    expected = [row for row in summaries(warehouse)["kernel_summary"] if "'n3'" not in row]
    place.harm(place.find("batches/*/kernel_summary-*")[0], "flip")
    place.harm(f"{relative(warehouse, folder_of(warehouse, 'n2'))}/kernels.parquet", "flip")
    place.harm(f"{relative(warehouse, folder_of(warehouse, 'n3'))}/events.parquet", "flip")
    with pytest.raises(tracewh.TracewhError, match=r"of run n3, which is damaged.*All else was copied"):
        warehouse.copy(backup.location)
    assert (summaries(backup.open())["kernel_summary"], backup.open().verify().problems) == (expected, [])


def test_a_damaged_summary_of_a_pruned_run_is_left_out_and_said(place, places):
    warehouse, backup = place.open(), places()
    warehouse.prune(night(1))
    place.harm(place.find(f"{relative(warehouse, batch_of(warehouse, 'n0'))}/findings-*")[0], "flip")
    done = command("copy", place.location, backup.location)
    assert (done.returncode, "NOT COPIED  the findings of trace" in done.stderr) == (1, True)
    assert rows(backup.open(), "SELECT run FROM caveats WHERE code = 'summary_lost'") == [("n0",)]


def test_other_steps_arrive(place, backup):
    place.open().refresh(run="n2", step_pattern="forward")
    before = state(place)
    assert (backup.open().copy(place.location).traces, place.open().copy(backup.location).traces) == (0, 1)
    assert (state(place), state(backup)) == (before, before)


def test_a_rank_that_was_pruned_before_it_was_copied(places, tmp_path):
    *early, late = sorted(write_job(tmp_path / "job", Job(steps=3, ranks=3, slow_rank=2)).iterdir())
    main, backup = places(), places()
    main.open().ingest(early, run="job", jobs=1)
    main.open().copy(backup.location)
    main.open().ingest(late, run="job", jobs=1)
    main.open().prune("now")
    main.open().copy(backup.location)
    assert (summaries(backup.open()), backup.open().verify().problems) == (summaries(main.open()), [])
    assert value(backup.open(), "SELECT count(*) FROM stored_traces WHERE is_pruned") == 1


def test_a_pruned_run_of_the_target_gains_no_trace(places, tmp_path):
    first, second, third = sorted(write_job(tmp_path / "job", Job(steps=3, ranks=3, slow_rank=1)).iterdir())
    main, other = places(), places()
    other.open().ingest(first, second, run="job", jobs=1)
    other.open().prune("now")
    before = state(other)
    main.open().ingest(first, third, run="job", jobs=1)
    with pytest.raises(tracewh.TracewhError, match="run job, as a pruned run would gain or lose traces"):
        main.open().copy(other.location)
    assert state(other) == before


@on_both
def test_views_and_rules_follow(place, backup):
    warehouse = place.open()
    for number in (1, 2):
        place.write("queries/team/mine.sql", f"SELECT {number}".encode())
        place.write("kernel_classes.toml", RULES.format(f"class{number}").encode())
        place.open().refresh()
        done = place.open().copy(backup.location)
        assert (rows(backup.open(), "FROM mine"), state(backup), done.traces) == ([(number,)], state(place), 5)
    place.delete("queries/team/mine.sql")
    (line,) = warehouse.copy(backup.location).changes
    assert (line.split()[:2], backup.find("queries/*")) == (["removed", "queries/team/mine.sql;"], [])
    assert sorted(backup.read(name) for name in backup.find("set_aside/*.sql")) == [b"SELECT 1", b"SELECT 2"]


def test_a_merge_leaves_the_targets_rules_alone(place, places, tmp_path):
    team = places()
    team.open().ingest(write_kernels(tmp_path / "own.json", 5), jobs=1)
    team.write("queries/twice.sql", b"SELECT 'team'")
    for name, text in {
        "queries/twice.sql": "SELECT 0",
        "queries/added.sql": "SELECT 1",
        "kernel_classes.toml": "",
    }.items():
        place.write(name, text.encode())
    for _ in range(2):
        done = place.open().copy(team.location)
        assert len([line for line in done.changes if line.startswith("kept")]) == 2
    assert (rows(team.open(), "FROM twice, added"), team.find("*.toml")) == ([("team", 1)], [])


def test_a_merge_leaves_the_targets_run_as_it_is(places, tmp_path):
    ranks = sorted(write_job(tmp_path / "job", Job(steps=3, ranks=3)).iterdir())
    team, laptop = places(), places()
    team.open().ingest(ranks, run="nightly", time="2024-05-06", jobs=1)
    team.write("kernel_classes.toml", RULES.format("teams").encode())
    team.open().refresh()
    before = state(team)
    for number in (0, 1):
        laptop.open().ingest(ranks[number], run=f"mine{number}", step_pattern="forward", jobs=1)
    laptop.write("kernel_classes.toml", RULES.format("mine").encode())
    laptop.open().copy(team.location)
    assert (state(team), b"teams" in team.read("kernel_classes.toml")) == (before, True)


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_restore_keeps_later_step_options(place, backup, is_pruned):
    warehouse = place.open()
    warehouse.refresh(run="n1", step_pattern="forward")
    before = summaries(warehouse)
    if is_pruned:
        warehouse.prune(night(2))
    else:
        place.harm(f"{relative(warehouse, folder_of(warehouse, 'n1'))}/events.parquet", "flip")
        place.delete(*place.find("batches/*/entries.json.gz"))
    backup.open().copy(warehouse)
    assert (summaries(warehouse), warehouse.verify().problems) == (before, [])


def test_the_step_options_of_a_pruned_run_reach_the_backups_events(place, backup):
    place.open().refresh(run="n1", step_pattern="forward")
    place.open().prune(night(2))
    place.open().copy(backup.location)
    assert (summaries(backup.open()), place.open().copy(backup.location).changes) == (summaries(place.open()), [])


def test_a_rank_that_was_captured_again_is_not_in_its_run_twice(place, backup, places, tmp_path):
    warehouse, older = place.open(), places()
    warehouse.copy(older.location)
    old = value(warehouse, "SELECT trace_id FROM traces WHERE rank = 1")
    warehouse.remove(old)
    warehouse.ingest(write_job(tmp_path / "again", Job(steps=3, ranks=2, seed=9, noise=0.1)) / "rank1.json", run="n1")
    for source, target in ((place, backup), (older, place)):
        source.open().copy(target.location)
        found = rows(target.open(), "SELECT run, traces FROM runs WHERE run LIKE 'n1%' ORDER BY run")
        assert found == [("n1", 2), (f"n1-{old[:6]}", 1)]
        assert source.open().copy(target.location).changes == []


def test_a_pruned_run_of_which_nothing_is_left_is_not_copied(place, places):
    warehouse, target = place.open(), places().open()
    warehouse.prune(night(1))
    place.delete(*place.find(f"{relative(warehouse, batch_of(warehouse, 'n0'))}/*"))
    with pytest.raises(tracewh.TracewhError, match="of run n0, which was pruned and has lost its summaries"):
        warehouse.copy(target)
    assert (target.run_names(), target.verify().problems) == ({"n1", "n2", "n3"}, [])
