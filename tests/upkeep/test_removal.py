"""`rm` removes what was asked for and nothing else, and leaves nothing of it."""

import json

import pytest
from msgspec.structs import replace

from support import SAMPLES, command, rows, s3
from support.jobs import night, write_kernels
from support.places import in_a_bucket, on_both
from tracewh.objects import Objects
from tracewh.store import commit, log
from tracewh.store.locating import store_at


def add_private(warehouse, folder):
    """A run whose every text holds the word "private". Its rows move from batch to batch, as they do over time."""
    files = [write_kernels(folder / "private_path" / f"{n}.json", n, name="private_kernel") for n in (1, 2)]
    warehouse.ingest(files[0], write_kernels(folder / "public.json", 9), labels={"k": "v"}, jobs=1)
    warehouse.label("1", {"owner": "private_label"}, rename="private_run")
    warehouse.ingest(files[1], run="private_run", jobs=1)
    warehouse.read(lambda connection: connection.execute("FROM kernels, findings").fetchall())


@on_both
@pytest.mark.parametrize("is_pruned", [False, True])
def test_nothing_of_a_removed_run_is_left(place, tmp_path, is_pruned):
    warehouse = place.open()
    add_private(warehouse, tmp_path)
    if is_pruned:
        warehouse.prune("now")
    assert len(place.holders_of("private")) > 5
    warehouse.remove("private_run")
    assert place.holders_of("private") == []
    assert (len(warehouse.run_names()), warehouse.verify().problems) == (5, [])


@in_a_bucket
def test_another_machine_forgets_it_at_its_next_command(place, tmp_path, monkeypatch):
    add_private(place.open(), tmp_path)
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr("tracewh.store.cache.cache_folder", lambda: tmp_path / "elsewhere")
        place.open().remove("private_run")
    assert {name.partition("/")[0] for name in place.holders_of("private")} == {"cache"}
    assert (len(place.open().run_names()), place.holders_of("private")) == (5, [])


@in_a_bucket
def test_the_key_of_its_source_goes_too(place, tmp_path):
    source = Objects(f"s3://{s3.BUCKET}/sources")
    source.put("private_key_name.json", write_kernels(tmp_path / "a.json", 3))
    place.open().remove(*place.open().ingest(source.url, run="gone", jobs=1).runs)
    assert place.holders_of("private") == []


@in_a_bucket
def test_a_slow_writer_cannot_take_a_number_that_was_erased(place, monkeypatch):
    store, put, waits = store_at(place.location), log.put, ["once"]

    def put_late(*arguments):
        if waits and waits.pop():
            place.open().remove("n0")
        return put(*arguments)

    def label(manifest):
        (entry,) = manifest.find("run", "n3")
        manifest.put(replace(entry, labels={"slow": "writer"}))

    monkeypatch.setattr(log, "put", put_late)
    commit.commit(store, label)
    assert rows(place.open(), "SELECT run, value FROM labels") == [("n3", "writer")]


def test_what_a_reader_holds_goes_with_the_next_write(place, tmp_path):
    warehouse = place.open()
    add_private(warehouse, tmp_path)
    query = "SELECT count(*) FROM kernels WHERE name = 'private_kernel'"
    assert warehouse.fetch(query, lambda r: warehouse.remove("private_run") and r.fetchall()) == [(2,)]
    warehouse.label("n0", {"k": "v"})
    assert place.holders_of("private") == []


def test_a_capture_that_lost_one_of_its_traces_is_read_again(places, tmp_path):
    warehouse = places().open()
    added = warehouse.ingest(SAMPLES / "pytorch-tables", jobs=1).added
    several = next(one for one in added if sum(other.source == one.source for other in added) > 1)
    warehouse.remove(several.trace_id)
    assert [one.trace_id for one in warehouse.ingest(SAMPLES / "pytorch-tables", jobs=1).added] == [several.trace_id]


@pytest.mark.parametrize(
    "words", ["rm", "prune --before 1d", "copy wh other", "runs", "trend", "check n3", "site -o site"]
)
def test_a_key_that_is_given_twice_is_refused(nights, words, tmp_path):
    twice = ["--where", "model=a", "--where", "model=b"]
    done = command(*words.split(), *twice, cwd=tmp_path, env={"TRACEWH_WAREHOUSE": str(nights.path)})
    assert (done.returncode, "--where names model twice" in done.stderr) == (2, True)


def test_an_empty_time_selects_nothing(place):
    place.open().label("n0", {"kind": "pr"})
    done = command("rm", "--before", "", "--where", "kind=pr", "-w", place.location)
    assert (done.returncode, len(place.open().run_names())) == (2, 4)


@on_both
def test_a_dry_run_writes_nothing(place):
    place.write("queries/mine.sql", b"-- storage: summary\nSELECT run, count(*) AS n FROM kernels GROUP BY run")
    before = place.files()
    assert place.open().remove(before=night(2), dry_run=True).runs == ["n0", "n1"]
    assert place.open().prune(night(1), dry_run=True).runs == ["n0"]
    assert place.files() == before


def test_a_site_drops_the_page_of_a_removed_run_that_its_note_does_not_know(place, tmp_path):
    warehouse, site = place.open(), tmp_path / "site"
    warehouse.site(site)
    (site / "tracewh-site.json").write_text(json.dumps({}))  # as a command that was killed leaves it
    (page,), mine = site.glob("runs/n0-*"), site / "runs" / "notes.html"
    mine.write_text("the user's own")
    page.with_name(f".{page.name}-123").write_text("half a page")
    warehouse.remove("n0")
    warehouse.site(site)
    assert ([*site.glob("runs/*n0-*")], mine.exists(), len([*site.glob("runs/n?-*")])) == ([], True, 3)


def test_a_removed_traces_kernels_leave_its_runs_summaries(places, tmp_path):
    place = places()
    files = [write_kernels(tmp_path / f"{n}.json", n, name=f"kernel_{n}_only") for n in (1, 2, 3)]
    added = place.open().ingest(files, run="all", jobs=1).added
    place.open().ingest(write_kernels(tmp_path / "other.json", 9), jobs=1)
    place.open().remove(min(one.trace_id for one in added))
    assert sorted(bool(place.holders_of(f"kernel_{n}_only")) for n in (1, 2, 3)) == [False, True, True]
