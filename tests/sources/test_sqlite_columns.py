"""Columns hold exactly the values that SQLite gives row by row."""

import random
import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest

from tracewh.sources import sqlite
from tracewh.sources.sqlite_columns import Reading, select

EVERY_WIDTH = [0, 1, *(sign * (1 << bits) + off for bits in range(7, 63, 8) for sign in (1, -1) for off in (-1, 0))]
VALUES = {
    pa.int64(): [None, 2**63 - 1, -(2**63), *EVERY_WIDTH],
    pa.float64(): [None, 2.0, 0.1 + 0.2, 1e300, float("inf")],
    pa.string(): [None, "", "null", "null,null", "12", '"a", [b]\\\n', "a\0b", "µ😀" * 400],
    # The last two are binary JSON for null and "abc".
    pa.binary(): [None, b"", b"\0\xff", b"\0", b"7abc"],
}


def written(path, values, script=""):
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"{script}; CREATE TABLE x (v)")
        database.executemany("INSERT INTO x VALUES (?)", zip(values))
    return path


def read(path, kind, convert=None, span_rows=1000):
    with sqlite.connect(path) as database:
        spans = sqlite.spans(database, "x", span_rows)
        parts = [select(database, "x", {"v": Reading(kind, convert)}, span) for span in spans]
    return pa.concat_tables(parts)["v"].to_pylist()


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16le"])
@pytest.mark.parametrize("span_rows", [1, 2, 1000])
@pytest.mark.parametrize("kind", VALUES, ids=str)
def test_every_value_comes_back_in_its_place(tmp_path, kind, span_rows, encoding):
    values = random.Random(0).choices(VALUES[kind], k=300)
    path = written(tmp_path / "db", values, f"PRAGMA encoding = '{encoding}'")
    assert read(path, kind, span_rows=span_rows) == values


@pytest.mark.parametrize("values", [[], [7], [7, 7, 7], [7, 7, 8], [11, 1, 111], [None, None], [None, 1234, None]])
def test_columns_that_are_or_seem_constant(tmp_path, values):
    assert read(written(tmp_path / "db", values), pa.int64()) == values


@pytest.mark.parametrize("odd", [1.5, 12.0, 1e20, "12", "1,2", "null", "", b"12"])
@pytest.mark.parametrize("others", [[], [3]])
def test_a_value_of_another_type_is_never_taken_for_a_whole_number(tmp_path, odd, others):
    assert read(written(tmp_path / "db", [odd, *others]), pa.int64(), lambda _: -1) == [-1, *others]


def test_an_index_does_not_change_the_order(tmp_path):
    path = written(tmp_path / "db", [3, 1, 2])
    with closing(sqlite3.connect(path)) as database:
        database.executescript("CREATE INDEX by_value ON x (v); ANALYZE")
    assert read(path, pa.int64()) == [3, 1, 2]
