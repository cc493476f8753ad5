"""A large capture has threads of its own, and is hashed while it is read."""

import gzip
import hashlib
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest

import tracewh
from support import SAMPLES, rows
from tracewh import native
from tracewh.ingest import crew, pipeline
from tracewh.sources.files import find_files
from tracewh.sources.source import Source

TRACE = SAMPLES / "pytorch/ddp/rank0.json"


@pytest.fixture
def warehouse(monkeypatch, tmp_path):
    monkeypatch.setattr(crew, "SPLIT_ABOVE_BYTES", 0)
    monkeypatch.setattr(crew, "usable_processes", lambda: 2)
    return tracewh.open(tmp_path / "wh")


def test_it_is_known_by_its_content_however_it_is_packed(warehouse, tmp_path):
    (added,) = warehouse.ingest(TRACE, jobs=2).added
    assert added.trace_id == hashlib.sha256(TRACE.read_bytes()).hexdigest()[:16]
    (tmp_path / "copy.gz").write_bytes(gzip.compress(TRACE.read_bytes()))
    again = warehouse.ingest(tmp_path / "copy.gz", jobs=2)
    assert (again.added, again.refused, len(again.skipped)) == ([], [], 1)


def test_the_whole_replaces_its_start(warehouse, tmp_path):
    (tmp_path / "cut.json").write_bytes(TRACE.read_bytes()[:9000])
    assert warehouse.ingest(tmp_path / "cut.json", jobs=2).ok
    assert warehouse.ingest(TRACE, jobs=2).ok
    assert rows(warehouse, "SELECT partial FROM traces") == [(False,)]


def test_an_abandoned_source_is_hashed_no_further(tmp_path):
    (file,) = find_files([str(TRACE)], tmp_path)
    with ThreadPoolExecutor(1) as hasher:
        (source := Source(file, tmp_path, hasher=hasher)).abandon()
        with pytest.raises(CancelledError):
            source.loaded.hashed.result()


@pytest.mark.parametrize("is_missing", [True, False])
def test_missing_helpers_are_said_for_a_large_trace_in_a_small_gzip(is_missing, tmp_path, monkeypatch, caplog):
    packed = tmp_path / "trace.json.gz"
    packed.write_bytes(gzip.compress(TRACE.read_bytes()))
    monkeypatch.setattr(pipeline, "SPLIT_ABOVE_BYTES", 2 * packed.stat().st_size)
    monkeypatch.setattr(native, "is_missing", lambda: is_missing)
    assert tracewh.open(tmp_path / "wh").ingest(packed).ok
    assert ("install a C compiler" in caplog.text) == is_missing
