"""A run that was pruned before stalls counted keeps a typical step that leaves them out."""

import duckdb
import pytest

from tracewh.compare.upgrades import Methods

FIGURES = """(VALUES
  ('old_stalling', NULL, true, false), ('old_stalling_too', NULL, true, false), ('old_spike', NULL, true, true),
  ('old_steady', NULL, false, false), ('stalling', true, false, false), ('steady', false, false, false)
) AS t(run, stalls_recur, may_hide_stalls, has_one_spike)"""


@pytest.mark.parametrize(
    ("before", "after", "is_comparable"),
    [
        ("old_stalling", "stalling", False),
        ("steady", "old_stalling", False),
        ("old_spike", "stalling", False),
        ("old_spike", "steady", True),
        ("old_steady", "stalling", True),
        ("old_stalling", "old_stalling_too", True),
    ],
)
def test_old_and_new_typical_steps(before, after, is_comparable):
    with duckdb.connect() as connection:
        connection.execute(f"CREATE TABLE _run_figures AS SELECT *, 10 AS launches FROM {FIGURES}")
        connection.execute("""CREATE TABLE _run_methods AS
            SELECT run, stalls_recur IS NULL AS is_final, is_final::VARCHAR AS derived_by, '' AS read_by,
              false AS has_old_reader, false AS has_old_times FROM _run_figures""")
        obstacle = Methods(connection).obstacle(before, after)
    assert obstacle is None if is_comparable else "left out stalls that recur" in obstacle
