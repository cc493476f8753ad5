"""Gather from all runs what a prediction for another GPU or number of ranks needs, and then replay the one run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tracewh.replay import other_gpu
from tracewh.replay.other_ranks import measured_elsewhere
from tracewh.replay.other_setups import setups
from tracewh.replay.results import WhatIf
from tracewh.replay.whatif import whatif
from tracewh.replay.wishes import Wish
from tracewh.sessions.reading import Scope
from tracewh.store.connection import Connection

Read = Callable[[Callable[[Connection], Any], Scope], Any]
"""Calls a function with a connection that sees this scope."""


def predict(
    read: Read, run: str, wanted: list[Wish], gpu: Iterable[str] | str, dtype: str | None, ranks: Iterable[int] | int
) -> WhatIf:
    gpus = [gpu] if isinstance(gpu, str) else list(gpu)
    counts = [ranks] if isinstance(ranks, int) else list(ranks)
    targets, times = [], []
    if gpus:
        targets = read(lambda c: other_gpu.targets(c, run, gpus), Scope(None, other_gpu.RELATIONS, may_be_pruned=True))
    if counts:
        times = read(lambda c: measured_elsewhere(c, run), Scope(None, ["collective_times"], may_be_pruned=True))
    wanted = [wish for wish in wanted if not (dtype and wish.flags == "--fix precision")]  # the same change
    asked = [[*wanted, *own] for own in setups(targets, dtype, counts, times)]
    result: WhatIf = read(lambda connection: whatif(connection, run, asked), Scope([run]))
    return result
