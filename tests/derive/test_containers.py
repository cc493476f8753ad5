import random

import numpy as np
import pytest

from tracewh import native
from tracewh.derive.nesting import containers


@pytest.mark.parametrize("is_compiled", [True, False])
def test_each_range_has_the_last_earlier_one_of_its_thread_that_ends_no_sooner(monkeypatch, is_compiled):
    if not is_compiled:
        monkeypatch.setattr(native, "library", lambda: None)
    chance = random.Random(0)
    thread = sorted(chance.choices(range(4), k=600))
    # The falling run makes a chain that is longer than numpy's rounds.
    end = [*range(1000, 900, -1), 999, *chance.choices(range(1200), k=499)]
    expected = [
        max((j for j in range(i) if thread[j] == thread[i] and end[j] >= end[i]), default=-1) for i in range(600)
    ]
    assert containers(np.array(thread), np.array(end)).tolist() == expected
