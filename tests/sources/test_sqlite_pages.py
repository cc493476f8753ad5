"""The compiled reader of pages against SQLite itself."""

import random
import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest

from support.fuzzing import needs_helpers, share_taken
from tracewh.sources import sqlite
from tracewh.sources.sqlite_pages import read_rows

pytestmark = needs_helpers
TYPES = {"n": pa.int64(), "r": pa.float64(), "t": pa.string(), "b": pa.binary()}
TABLE = "CREATE TABLE x (n INTEGER, r REAL, t TEXT, b BLOB)"
EVERY_WIDTH = [0, 1, *(sign * (1 << bits) + off for bits in range(7, 63, 8) for sign in (1, -1) for off in (-1, 0))]
ALL = (-(2**63) + 1, 2**63 - 1)


def random_row(choose):
    numbers = [None, 2**63 - 1, -(2**63), *EVERY_WIDTH]
    return tuple(map(choose, (numbers, [None, 2.0, -0.5, 1e300], [None, "", "gemm", "µ" * 40], [None, b"", b"\0\xff"])))


def written(path, script=TABLE, rows=0, page_size=512):
    choose = random.Random(rows).choice
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"PRAGMA page_size = {page_size}; {script}")
        for _ in range(rows):
            database.execute("INSERT INTO x VALUES (?, ?, ?, ?)", random_row(choose))
    return path


def both(path, wanted=TYPES, rowids=ALL, most_rows=5000):
    with sqlite.connect(path) as database:
        ours = read_rows(database, path, "x", wanted, rowids, most_rows)
        query = f"SELECT {', '.join(wanted)} FROM x WHERE rowid BETWEEN ? AND ?"
        return ours and list(zip(*ours.to_pydict().values())), ours is None or database.execute(
            query, rowids
        ).fetchall()


@pytest.mark.parametrize("page_size", [512, 4096, 65536])
def test_any_span_of_a_deep_tree_with_holes(tmp_path, page_size):
    path = written(tmp_path / "db", rows=4000, page_size=page_size)
    written(
        path,
        "DELETE FROM x WHERE rowid % 7 = 0 OR rowid BETWEEN 900 AND 1500; UPDATE x SET rowid = -rowid WHERE rowid < 9",
    )
    for rowids in (ALL, (-3, 20), (890, 1510), (2000, 2000), (3990, 10**12)):
        for wanted in (TYPES, {"t": pa.string(), "n": pa.int64()}):
            ours, theirs = both(path, wanted, rowids)
            assert ours == theirs != []


@pytest.mark.parametrize(
    "script",
    [
        f"{TABLE}; INSERT INTO x VALUES (1.5, 1, 'a', x'00')",
        f"{TABLE}; INSERT INTO x VALUES ('one', 1, 'a', x'00')",
        f"{TABLE}; INSERT INTO x VALUES (1, 1, CAST(x'ff' AS TEXT), x'00')",
        f"{TABLE}; INSERT INTO x VALUES (1, 1, 'a', zeroblob(600))",
        f"PRAGMA encoding = 'UTF-16le'; {TABLE}; INSERT INTO x VALUES (1, 1, 'a', x'00')",
        "CREATE TABLE x (n REAL, r, t, b); INSERT INTO x VALUES (5, 1, 'a', x'00')",
        "CREATE TABLE x (k PRIMARY KEY, n, r, t, b) WITHOUT ROWID; INSERT INTO x VALUES (1, 5, 1, 'a', x'00')",
        "CREATE TABLE x (n AS (r + 1), r, t, b); INSERT INTO x VALUES (1, 'a', x'00')",
        "CREATE TABLE x (r, t, b); INSERT INTO x VALUES (1, 'a', x'00'); ALTER TABLE x ADD n DEFAULT 7",
    ],
)
def test_what_is_unusual_is_left_to_sqlite(tmp_path, script):
    assert both(written(tmp_path / "db", script))[0] is None


def test_more_rows_than_there_is_room_for(tmp_path):
    assert both(written(tmp_path / "db", rows=11), most_rows=10)[0] is None


def test_fuzzed_under_the_address_sanitizer(tmp_path):
    assert 0 < share_taken("fuzz_pages.c", "pages.c", written(tmp_path / "seed", rows=300)) < 1
