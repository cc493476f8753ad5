"""A program that follows the last release's docs keeps working, and a warehouse of any release keeps opening."""

import json
import os
import shutil
import tarfile

import pytest

import tracewh
from keep_release import FIXTURES, digest, facts_file
from public_names import existing_names, promised_names
from support import value
from support.faults import killed_copies
from support.jobs import write_kernels
from support.state import content, files_of, leftovers
from tracewh.store.layout import FORMAT_VERSION
from tracewh.upkeep import migrate


def test_no_documented_name_has_vanished():
    assert sorted(promised_names() - existing_names()) == []


def kept(version, folder):
    with tarfile.open(FIXTURES / f"format{version}.tar.xz") as packed:
        packed.extractall(folder, filter="data")
    return tracewh.open(folder / "kept.wh")


def changed_facts(warehouse, version):
    held = json.loads(facts_file(FIXTURES / f"format{version}.tar.xz").read_text())
    return [query for query, rows in held.items() if digest(warehouse, query) != rows]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_warehouse_of_each_format_opens_whole(version, tmp_path):
    warehouse = kept(version, tmp_path)
    assert changed_facts(warehouse, version) == []
    assert value(warehouse, "SELECT count(*) FROM step_summary WHERE run = 'it''s/50% [renamed]'") == 4 * 5
    assert warehouse.ingest(write_kernels(tmp_path / "new.json", 5)).runs == ["new"]
    warehouse.remove("new")
    warehouse.refresh(step_pattern="none")  # which derives every trace again
    assert (changed_facts(warehouse, version), warehouse.verify().problems, leftovers(warehouse)) == ([], [], [])
    assert value(warehouse, "SELECT count(*) FROM stale_traces WHERE what <> 'reader'") == 0


def with_only(warehouse, run):
    """A format-1 warehouse, as if all else had been removed."""
    lines = (warehouse.path / "traces.jsonl").read_text().splitlines(keepends=True)
    (warehouse.path / "traces.jsonl").write_text("".join(line for line in lines if json.loads(line)["run"] == run))
    for folder in warehouse.path.glob("traces/run=*"):
        if folder.name not in ("run=!", f"run={run}"):
            shutil.rmtree(folder)
    return warehouse


DECODE = [("decode", {"kept": "é"})]


def test_a_migration_can_be_killed_at_every_write(tmp_path):
    warehouse = with_only(kept(1, tmp_path), "decode")
    old = {path.relative_to(warehouse.path): data for path, data in files_of(warehouse).items()}
    copies = killed_copies(warehouse.path, warehouse.database, tmp_path)
    formats = [json.loads((copy / "tracewh.json").read_text())["format"] for copy in copies]
    assert formats == sorted(formats) and set(formats) == {1, 2}
    for copy, format in zip(copies, formats):
        if format == 1:
            assert {path: (copy / path).read_bytes() for path in old} == old
        assert content(tracewh.open(copy)) == content(warehouse)
        assert not [*copy.glob("traces/run=*"), *copy.glob("gathered"), *copy.glob("migration")]
    assert [row[:2] for row in content(warehouse)] == DECODE


def test_a_dry_run_does_not_migrate(tmp_path, monkeypatch):
    warehouse = with_only(kept(1, tmp_path), "decode")
    before = files_of(warehouse)
    monkeypatch.setattr(migrate, "cache_folder", lambda: tmp_path / "cache")
    planned = warehouse.remove("decode", dry_run=True), warehouse.prune("now", dry_run=True)
    assert ([freed.runs for freed in planned], files_of(warehouse)) == ([["decode"]] * 2, before)


def test_a_read_only_warehouse_of_format_1_is_read_from_a_copy(tmp_path, monkeypatch):
    warehouse = with_only(kept(1, tmp_path), "decode")
    before = files_of(warehouse)
    monkeypatch.setattr(os, "access", lambda path, _: path != warehouse.path)
    monkeypatch.setattr(migrate, "cache_folder", lambda: tmp_path / "cache")
    assert [row[:2] for row in content(warehouse)] == DECODE
    assert warehouse.summary("decode")["findings"]
    with pytest.raises(tracewh.TracewhError, match="read-only"):
        warehouse.remove("decode")
    assert files_of(warehouse) == before


def test_a_read_only_warehouse_of_the_last_release_answers_without_its_new_summaries(tmp_path):
    """The MCP server reads it so. The second node's step has 200 µs more of idle time."""
    warehouse = tracewh.Warehouse(kept(2, tmp_path).path, read_only=True)
    assert sum(one.change_ns for one in warehouse.diff("node0", "node1").idle) == 200_000
    assert warehouse.check("node1", baseline="node0").before is not None
    assert warehouse.whatif("node1", host=0.5).before_ns == warehouse.summary("node1")["wall_ns"] == 1_200_000
