"""Tell steps that launch different work apart, where no marker does."""

from __future__ import annotations

import numpy as np

from tracewh.derive.stretches import MOST_KINDS, UNGROUPED, Stretches
from tracewh.derive.work import Work

MAIN, OTHER = "main", "other"


def phases_of(work: Work, steps: Stretches) -> list[str | None]:
    """All None if the steps are alike. The commonest kind is `MAIN`, and the others are named by how they differ."""
    groups = steps.grouped(is_exact=False)
    models, sizes = np.unique(groups[groups != UNGROUPED], return_counts=True)
    if not len(models):
        return [None] * len(steps)
    main = int(models[np.lexsort((steps.length[models], sizes))[-1]])
    # The capture may begin or end within a step. `_step_flags` says so.
    is_part = steps.parts_of(main) & (steps.length < steps.length[main])
    is_lone = ~np.isin(groups, models[sizes > 1])
    at_edge = np.logical_and.accumulate(is_part & is_lone) | np.logical_and.accumulate((is_part & is_lone)[::-1])[::-1]
    groups[at_edge] = main
    if (groups == main).all():
        return [None] * len(steps)
    names = {main: MAIN, UNGROUPED: OTHER}
    for model in sorted(set(groups.tolist()) - names.keys(), key=lambda model: steps.length[model]):
        name = _difference(work, steps, model, main)
        names[model] = name if name not in names.values() else f"{name} ×{steps.length[model]}"
    return ["empty" if not length and group != main else names[group] for group, length in zip(groups, steps.length)]


def _difference(work: Work, steps: Stretches, model: int, main: int) -> str:
    """By counts and not by times, so that another run of the job gives the same name."""
    own, usual = steps.counts[model], steps.counts[main]
    for word, counts in (("with", own * (usual == 0)), ("without", usual * (own == 0))):
        if counts.any() and len(work.kinds) <= MOST_KINDS:
            return f"{word} {min(work.kinds[kind] for kind in np.flatnonzero(counts == counts.max()))[:40]}"
    if abs(steps.length[model] - steps.length[main]) < steps.length[main] / 5:
        return "eager" if steps.launches[model] > steps.launches[main] else "graph"
    return "long" if steps.length[model] > steps.length[main] else "short"
