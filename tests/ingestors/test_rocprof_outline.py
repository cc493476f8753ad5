"""The two scanners of a JSON value's outline."""

import random

from support.fuzzing import needs_helpers
from tracewh import native
from tracewh.ingestors.rocprof.json_outline import State, scan, scan_natively


def test_brackets_in_strings_do_not_count():
    assert scan(b'[{"a":"]}"},{"b":[1]},{"c', State()) == State(depth=2, in_string=1, cut=21)
    assert scan(b'":2}] ]', State(2, 1)) == State(cut=4, end=5)


@needs_helpers
def test_both_scanners_agree():
    chance = random.Random(0)
    for _ in range(3000):
        block, before = (
            bytes(chance.choices(b'[]{}"a,', k=chance.randrange(40))),
            State(chance.randint(1, 4), chance.randint(0, 1)),
        )
        assert scan_natively(native.library(), block, before) == scan(block, before), (block, before)
