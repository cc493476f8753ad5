"""Batches and joins against SQLite's own."""

import random
import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest

from tracewh.sources import sqlite, sqlite_table
from tracewh.sources.sqlite_table import KEY, TEXT, Table


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(sqlite_table, "BATCH_ROWS", 300)


def written(path, key, rows):
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"PRAGMA page_size = 512; CREATE TABLE x (Id {key}, n, t)")
        database.executemany("INSERT INTO x VALUES (?, ?, ?)", rows)
    return path


def tuples(table):
    return list(zip(*table.to_pydict().values()))


@pytest.mark.parametrize("key", ["INTEGER PRIMARY KEY", "INTEGER PRIMARY KEY DESC", "INT PRIMARY KEY", "TEXT", ""])
def test_rows_by_key_are_those_of_a_left_join(tmp_path, key):
    chance = random.Random(key)
    ids = chance.sample(range(-500, 4000), 2000)
    path = written(tmp_path / "db", key, [(i, i * i, "long" * 200 if i == max(ids) else f"µ{i}") for i in ids])
    with sqlite.connect(path) as database:
        table = Table(database, "x")
        whole = database.execute("SELECT CAST(id AS INTEGER), t FROM x ORDER BY rowid").fetchall()
        assert tuples(table.whole({"ID": KEY, "t": TEXT})) == whole
        for count in (1, 7, 3000):
            asked = [None, ids[0], *chance.choices(range(-600, 4100), k=count), ids[0]]
            expected = [database.execute("SELECT n, t FROM x WHERE id = ?", [i]).fetchone() for i in asked]
            found = table.at("id", pa.array(asked), {"n": KEY, "t": TEXT})
            assert tuples(found) == [row or (None, None) for row in expected]


def test_values_of_other_types_are_converted(tmp_path):
    path = written(tmp_path / "db", "INTEGER PRIMARY KEY", [(1, "", 7), (2, 12.0, b"\xff"), (3, "5", 0.5), (4, 6, "a")])
    with sqlite.connect(path) as database:
        rows = Table(database, "x").whole({"rowid": KEY, "n": KEY, "t": TEXT})
    assert tuples(rows) == [(1, None, "7"), (2, 12, "\ufffd"), (3, 5, "0.5"), (4, 6, "a")]


def test_what_the_file_lacks_is_null_or_empty(tmp_path):
    path = written(tmp_path / "db", "INTEGER PRIMARY KEY", [(1, 2, "a"), (3, 4, "b")])
    with sqlite.connect(path) as database:
        present, absent = Table(database, "x"), Table(database, "y")
        assert (tuples(present.whole({"z": KEY})), tuples(absent.whole({"z": KEY}))) == ([(None,)] * 2, [])
        assert tuples(absent.at("id", pa.array([1, 3]), {"t": TEXT})) == [(None,)] * 2
