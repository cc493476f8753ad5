"""A warehouse that version 0.1 wrote and pruned. Its batches have no checksums, and do not know what was pruned."""

import json
import os
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tracewh
from keep_pruned import SECRET, rows_of
from keep_release import FIXTURES
from support import rows
from support.places import on_both

RECORDED = json.loads((FIXTURES / "format2_pruned.json").read_text())


@pytest.fixture
def old(places, tmp_path):
    with tarfile.open(FIXTURES / "format2_pruned.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    return places().fill(tmp_path / "kept.wh")


@on_both
def test_it_opens_whole(old, places):
    warehouse, backup = old.open(), places().open()
    assert warehouse.verify().problems == []
    warehouse.copy(backup)
    assert (rows_of(warehouse), rows_of(backup)) == (RECORDED, RECORDED)
    assert warehouse.diff("first", "n4").verdict != "cannot_tell" and warehouse.summary("n2")["findings"]
    warehouse.refresh()
    assert (rows_of(warehouse), warehouse.verify().problems, rows(warehouse, "FROM stale_traces")) == (RECORDED, [], [])


def test_it_is_read_without_a_right_to_write(old, monkeypatch):
    before = old.files()
    monkeypatch.setattr("os.access", lambda *_: False)
    assert (rows_of(old.open()), old.files()) == (RECORDED, before)


@on_both
def test_its_secrets_are_not_copied_and_refresh_removes_them_from_pruned_runs_too(old, places):
    backup = places()
    old.open().copy(backup.location)
    assert (bool(old.holders_of(SECRET)), backup.holders_of(SECRET), rows_of(backup.open())) == (True, [], RECORDED)
    old.open().refresh()
    assert (old.holders_of(SECRET), rows_of(old.open())) == ([], RECORDED)


@on_both
def test_its_pruned_runs_outlive_its_log(old):
    old.delete(*old.find("log/*"))
    found = old.open().verify(set_aside=True)
    assert ("name, time or removal" in found.lost[0], found.remaining) == (True, [])
    old.open().label("n1", {"commit": "9f3c"}, rename="first")  # which only the log knew
    assert rows_of(old.open()) == RECORDED


def test_a_torn_summary_costs_only_itself(old):
    for name in old.find("batches/*/queue_summary-*"):
        old.harm(name, "truncate")
    with pytest.raises(tracewh.TracewhError, match="tracewh verify"):
        rows_of(old.open())
    assert (len(old.open().verify(set_aside=True).lost), rows_of(old.open())) == (3, RECORDED)


def test_findings_that_it_emptied_are_unknown_and_never_replace_a_backups(old, places, tmp_path):
    backup = places().fill(tmp_path / "kept.wh")
    for name in old.find("batches/*/time_ledger-*") + old.find("batches/*/findings-*"):
        pq.write_table(pq.read_table(pa.BufferReader(old.read(name))).slice(0, 0), old.folder / name)
    old.open().refresh()
    assert len(rows(old.open(), "FROM caveats WHERE code = 'summary_lost'")) == 3
    old.open().copy(backup.location)
    backup.open().copy(old.location)
    assert (rows_of(old.open()), rows_of(backup.open())) == (RECORDED, RECORDED)


def test_a_restore_undoes_none_of_its_renames(old, places, tmp_path):
    backup = places().fill(tmp_path / "kept.wh")
    for name in backup.find("log/*"):
        backup.delete(name)
    backup.open().verify(set_aside=True)  # which leaves it as it was before the rename
    os.utime(old.folder / "tracewh.json", (0, 0))
    backup.open().copy(old.location)
    assert rows_of(old.open()) == RECORDED
    old.open().copy(backup.location)
    assert rows_of(backup.open()) == RECORDED
